// SPDX-License-Identifier: GPL-2.0
/* A make-believe server that spends its time in a few well-known places. */
#include <err.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#define step static __attribute__((__noipa__))

#define PAGE	4096
#define MESSAGE	(16 * PAGE)

static unsigned char message[MESSAGE];
static int channel[2];

step void receive_request(void)
{
	if (getrandom(message, MESSAGE, GRND_INSECURE) < 0)
		err(1, "getrandom");
}

step void checksum(void)
{
	for (int i = 1; i < MESSAGE; i++)
		message[0] = message[0] * 31 + message[i];
}

step void build_reply(void)
{
	char *reply = mmap(NULL, MESSAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (reply == MAP_FAILED)
		err(1, "mmap");
	for (int i = 0; i < MESSAGE; i += PAGE)
		reply[i] = message[i];
	munmap(reply, MESSAGE);
}

step void send_reply(void)
{
	if (write(channel[1], message, MESSAGE) != MESSAGE ||
	    read(channel[0], message, MESSAGE) != MESSAGE)
		err(1, "pipe");
}

step void serve_request(void)
{
	receive_request();
	checksum();
	build_reply();
	send_reply();
}

int main(void)
{
	if (pipe(channel))
		err(1, "pipe");
	for (;;)
		serve_request();
}
