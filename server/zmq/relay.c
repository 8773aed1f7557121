#include "server/zmq/relay.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

static bool control(int set_fd, int action, int fd, uint32_t events)
{
    return epoll_ctl(set_fd, action, fd, &(struct epoll_event){.events = events}) == 0;
}

bool relay_init(struct relay *relay)
{
    *relay = (struct relay){epoll_create1(EPOLL_CLOEXEC), epoll_create1(EPOLL_CLOEXEC),
                            eventfd(0, EFD_CLOEXEC)};
    return control(relay->alarm_fd, EPOLL_CTL_ADD, relay->input_fd, EPOLLONESHOT) &&
           control(relay->alarm_fd, EPOLL_CTL_ADD, relay->end_fd, EPOLLIN);
}

void relay_destroy(struct relay *relay)
{
    close(relay->end_fd);
    close(relay->alarm_fd);
    close(relay->input_fd);
}

bool relay_add(struct relay *relay, int fd)
{
    return control(relay->input_fd, EPOLL_CTL_ADD, fd, EPOLLIN);
}

/* The alarm may be an old one, from a vacancy that has been filled. */
bool relay_stand_by(struct relay *relay)
{
    relay->standby_count++;
    do
        epoll_wait(relay->alarm_fd, &(struct epoll_event){0}, 1, -1);
    while (!relay->has_ended && !atomic_exchange(&relay->is_vacant, false));
    relay->standby_count--;
    return !relay->has_ended;
}

bool relay_may_leave(const struct relay *relay)
{
    return relay->standby_count > 0;
}

void relay_leave(struct relay *relay)
{
    relay->is_vacant = true;
    control(relay->alarm_fd, EPOLL_CTL_MOD, relay->input_fd, EPOLLIN | EPOLLONESHOT);
}

bool relay_come_back(struct relay *relay)
{
    if (!atomic_exchange(&relay->is_vacant, false))
        return false;
    control(relay->alarm_fd, EPOLL_CTL_MOD, relay->input_fd, EPOLLONESHOT);
    return true;
}

void relay_end(struct relay *relay)
{
    relay->has_ended = true;
    eventfd_write(relay->end_fd, 1);
}
