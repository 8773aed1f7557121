/* A list used as a queue. */
#pragma once

#include "core/base/list.h"

/* Removes the first item of a list. NULL if it is empty. */
static inline struct link *list_pop(struct link *head)
{
    struct link *first = head->next;

    if (first == head)
        return NULL;
    head->next = first->next;
    head->next->previous = head;
    link_init(first);
    return first;
}

/* Makes `head`, which is in no list, the head of all the items of `from`. */
static inline void list_take_over(struct link *head, struct link *from)
{
    list_append(from, head);
    link_remove(from);
}
