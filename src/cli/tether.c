#include "cli/tether.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int closed(int file)
{
    close(file);
    return -1;
}

/* Binding without a name has the kernel choose an abstract one, which leaves no file behind. */
int hr_tether_listen(hr_short_text *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address.sun_family) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0 ||
        listen(listener, SOMAXCONN) != 0)
        return closed(listener);
    snprintf(name->text, sizeof name->text, "%.16s", address.sun_path + 1);
    return listener;
}

int hr_tether_accept(int listener)
{
    int tether = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(tether, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != geteuid())
        return closed(tether);
    return tether;
}

/* The rank inherits this end, so the launcher sees it close only once the rank is gone too. */
int hr_tether_connect(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", name);
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1);
    int tether = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    return connect(tether, (struct sockaddr *)&address, size) == 0 ? tether : closed(tether);
}

typedef struct {
    struct msghdr header;
    struct iovec part;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(hr_rank_start))];
} start_message;

static void prepare(start_message *message)
{
    memset(message, 0, sizeof *message);
    message->part = (struct iovec){&message->byte, 1};
    message->header = (struct msghdr){.msg_iov = &message->part,
                                      .msg_iovlen = 1,
                                      .msg_control = message->control,
                                      .msg_controllen = sizeof message->control};
}

void hr_tether_send_start(int tether, hr_rank_start start)
{
    start_message message;
    prepare(&message);
    struct cmsghdr *files = CMSG_FIRSTHDR(&message.header);
    *files = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof start), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(files), &start, sizeof start);
    if (sendmsg(tether, &message.header, MSG_NOSIGNAL) < 0)
        shutdown(tether, SHUT_WR);
}

bool hr_tether_receive_start(int tether, hr_rank_start *start)
{
    start_message message;
    prepare(&message);
    if (recvmsg(tether, &message.header, MSG_CMSG_CLOEXEC) <= 0)
        return false;
    const struct cmsghdr *files = CMSG_FIRSTHDR(&message.header);
    if (!files || files->cmsg_len != CMSG_LEN(sizeof *start))
        return false;
    memcpy(start, CMSG_DATA(files), sizeof *start);
    return true;
}
