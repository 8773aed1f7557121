/* A circular doubly linked list whose links live inside its items. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Both the head of a list and an item's place in one. */
struct link {
    struct link *previous, *next;
};

#define LINK_OWNER(link, type, member) ((type *)((char *)(link)-offsetof(type, member)))

static inline void link_init(struct link *link)
{
    link->previous = link->next = link;
}

static inline bool link_is_alone(const struct link *link)
{
    return link->next == link;
}

/* Harmless on a link that is in no list. */
static inline void link_remove(struct link *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    link_init(link);
}

/* `link` must be in no list. */
static inline void list_append(struct link *head, struct link *link)
{
    *link = (struct link){head->previous, head};
    head->previous->next = link;
    head->previous = link;
}

static inline void list_move_to_end(struct link *head, struct link *link)
{
    link_remove(link);
    list_append(head, link);
}
