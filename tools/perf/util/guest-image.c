// SPDX-License-Identifier: GPL-2.0
/*
 * The kernels and modules that were found in guests, and the cache of their
 * symbols. A guest chooses its build IDs and names, so neither selects a file:
 * that has a folder apart from the build IDs, and is named by its own hash.
 */
#include "guest-image.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <internal/lib.h>
#include <limits.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "blake2s.h"
#include "build-id.h"
#include "env.h"
#include "mutex.h"
#include "printable.h"
#include "sample.h"
#include "util.h"

#define CACHE_FOLDER	"guest"
#define CACHED_MAX	(64 << 20)

struct guest_images {
	/* perf top adds in one thread and looks up in another. */
	struct mutex lock;
	struct guest_image *images;
	size_t nr, room;
};

int perf_env__init_guest_images(struct perf_env *env)
{
	if (env->guest_images)
		return 0;

	env->guest_images = zalloc(sizeof(*env->guest_images));
	if (!env->guest_images)
		return -ENOMEM;

	mutex_init(&env->guest_images->lock);
	return 0;
}

void perf_env__purge_guest_images(struct perf_env *env)
{
	if (!env->guest_images)
		return;

	mutex_destroy(&env->guest_images->lock);
	free(env->guest_images->images);
	zfree(&env->guest_images);
}

/* Gives @image a serial if it has none. A pipe may repeat one, which is ignored. */
int perf_env__add_guest_image(struct perf_env *env, struct guest_image *image)
{
	struct guest_images *table = env->guest_images;
	int err = 0;

	image->name[sizeof(image->name) - 1] = '\0';
	make_printable(image->name);

	mutex_lock(&table->lock);
	if (!image->serial)
		image->serial = table->nr + 1;

	if (image->serial == table->nr + 1) {
		err = realloc_array_as_needed(table->images, table->room, table->nr, NULL);
		if (!err)
			table->images[table->nr++] = *image;
	}
	mutex_unlock(&table->lock);
	return err;
}

bool perf_env__guest_image(struct perf_env *env, u32 serial, struct guest_image *image)
{
	struct guest_images *table = env->guest_images;
	bool found;

	if (!table)
		return false;

	mutex_lock(&table->lock);
	found = serial && serial <= table->nr;
	if (found)
		*image = table->images[serial - 1];
	mutex_unlock(&table->lock);
	return found;
}

static char *file_name(const struct guest_image *image, const char *dir, char *path, size_t size)
{
	size_t len = scnprintf(path, size, "%s%s" CACHE_FOLDER "/", dir, *dir ? "/" : "");

	for (size_t i = 0; i < sizeof(image->hash); i++)
		len += scnprintf(path + len, size - len, "%02x", image->hash[i]);
	return path;
}

void perf_env__fprintf_guest_images(struct perf_env *env, const char *prefix, FILE *fp)
{
	struct guest_image image;
	char path[PATH_MAX];

	for (u32 serial = 1; perf_env__guest_image(env, serial, &image); serial++) {
		fprintf(fp, "%s%s %u %016" PRIx64 " %s %s\n", prefix,
			file_name(&image, "", path, sizeof(path)), image.pid, image.base,
			image.flags & GUEST_IMAGE_MODULE ? "module" : "kernel", image.name);
	}
}

static void hash_text(const char *text, size_t size, u8 *hash)
{
	struct blake2s_ctx ctx;

	blake2s_init(&ctx, GUEST_IMAGE_HASH_SIZE);
	blake2s_update(&ctx, (const u8 *)text, size);
	blake2s_final(&ctx, hash);
}

static char *read_cached(const char *path, size_t *size)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char *text = NULL;
	struct stat st;

	if (fd < 0)
		return NULL;

	if (!fstat(fd, &st) && S_ISREG(st.st_mode) && st.st_size <= CACHED_MAX) {
		*size = st.st_size;
		text = zalloc(*size + 1);
	}
	if (text && readn(fd, text, *size) != st.st_size)
		zfree(&text);

	close(fd);
	return text;
}

static bool is_cached(const char *path, const char *text, size_t size)
{
	size_t cached_size = 0;
	char *cached = read_cached(path, &cached_size);
	bool same = cached && cached_size == size && !memcmp(cached, text, size);

	free(cached);
	return same;
}

/* Put the symbols in @text into the cache, and set the hash of @image. */
int guest_image__store(struct guest_image *image, const char *text, size_t size)
{
	char path[PATH_MAX], temp[PATH_MAX];
	int fd, err = 0;

	hash_text(text, size, image->hash);
	file_name(image, buildid_dir, path, sizeof(path));
	if (is_cached(path, text, size))
		return 0;

	scnprintf(temp, sizeof(temp), "%s/" CACHE_FOLDER, buildid_dir);
	mkdir_p(temp, 0755);

	scnprintf(temp, sizeof(temp), "%s.XXXXXX", path);
	fd = mkstemp(temp);
	if (fd < 0)
		return -errno;

	if (writen(fd, text, size) < 0 || rename(temp, path)) {
		err = -errno;
		unlink(temp);
	}
	close(fd);
	return err;
}

/* The symbols of @image, to be freed. NULL if the file at @path is missing or is not theirs. */
char *guest_image__load(const struct guest_image *image, char *path, size_t path_size)
{
	u8 hash[GUEST_IMAGE_HASH_SIZE];
	size_t size = 0;
	char *text = read_cached(file_name(image, buildid_dir, path, path_size), &size);

	if (!text)
		return NULL;

	hash_text(text, size, hash);
	if (memcmp(hash, image->hash, sizeof(hash)))
		zfree(&text);
	return text;
}

/* Zero if perf did not know the boot. */
u32 guest_note__serial(const struct perf_sample *sample)
{
	u64 cookie = sample->guest_reads.nr ? sample->guest_reads.values[GUEST_NOTE_COOKIE] : 0;

	return (cookie ^ GUEST_NOTE_MAGIC) >> 32 ? 0 : cookie;
}
