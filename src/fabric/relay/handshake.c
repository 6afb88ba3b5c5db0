/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/relay/handshake.h"

#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "fabric/relay/frame.h"
#include "fabric/shared/channel.h"
#include "fabric/shared/cm.h"
#include "fabric/shared/protocol.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#define MAGIC UINT32_C(0x57454654)

enum {
	STRETCH_PASSES = 2,
	STRETCH_MEMORY = 32 << 20,
};

/* Builds between releases share a version, and may still differ. */
static uint32_t layout(void)
{
	static const size_t sizes[] = {
		FABRIC_PROTOCOL_VERSION,    FRAME_TYPE_COUNT,		sizeof(struct fabric_state),
		sizeof(struct fabric_node), sizeof(struct fabric_port), sizeof(struct fabric_host),
		sizeof(struct fabric_view), sizeof(struct ring),	sizeof(struct cm_request),
		sizeof(struct cm_reply),
	};
	uint64_t digest = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		digest = random_mix(digest + sizes[i]);
	return (uint32_t)digest;
}

static void undo_saving(struct secret *secret, const char *path)
{
	struct text text;
	char *trimmed;

	if (text_from_bytes(&text, path, secret->bytes, secret->size, NULL))
		return;
	trimmed = text_trim(text.cursor);
	/* Random bytes can pass for text by chance. Then they do so on every machine. */
	if (strlen(trimmed) <= HANDSHAKE_SECRET_MAX) {
		secret->size = strlen(trimmed);
		memcpy(secret->bytes, trimmed, secret->size);
	}
	sodium_memzero(trimmed, strlen(trimmed));
	text_close(&text);
}

int secret_load(struct secret *secret, const char *path, struct error *error)
{
	FILE *file = fopen(path, "re");
	struct stat status;
	int rc = 0;

	*secret = (struct secret){ 0 };
	if (file)
		secret->size = fread(secret->bytes, 1, sizeof(secret->bytes), file);
	if (!file || ferror(file))
		rc = error_set(error, -errno, "cannot read the secret in %s: %m", path);
	else if (!fstat(fileno(file), &status) && S_ISREG(status.st_mode) &&
		 (status.st_mode & S_IROTH))
		log_warning("other users can read the secret in %s; run 'chmod go-r' on it", path);
	if (file)
		fclose(file);
	if (rc)
		return rc;
	if (secret->size > HANDSHAKE_SECRET_MAX)
		return error_set(error, -EFBIG, "the secret in %s is longer than %d bytes", path,
				 HANDSHAKE_SECRET_MAX);
	undo_saving(secret, path);
	if (!secret->size)
		return error_set(
			error, -EINVAL,
			"%s holds no secret; make one with 'head -c 32 /dev/urandom | base64'",
			path);
	if (secret->size < HANDSHAKE_SECRET_SHORT)
		log_warning("the secret in %s is under %d bytes, so it can be guessed", path,
			    HANDSHAKE_SECRET_SHORT);
	return sodium_init() < 0 ? error_set(error, -EIO, "cannot start libsodium") : 0;
}

static int make_key(struct secret *secret, struct error *error)
{
	secret->has_key = !crypto_pwhash(
		secret->key, sizeof(secret->key), (const char *)secret->bytes, secret->size,
		secret->salt, STRETCH_PASSES, STRETCH_MEMORY, crypto_pwhash_ALG_ARGON2ID13);
	return secret->has_key ? 0 : error_set(error, -ENOMEM, "out of memory");
}

int secret_stretch(struct secret *secret, struct error *error)
{
	randombytes_buf(secret->salt, sizeof(secret->salt));
	return make_key(secret, error);
}

/* `speaker` keeps one end's MAC from serving as the other's. */
static void sign(const struct handshake *handshake, const struct secret *secret, char speaker,
		 uint8_t mac[crypto_auth_BYTES])
{
	struct handshake transcript = *handshake;

	memset(transcript.proof.mac, speaker, sizeof(transcript.proof.mac));
	crypto_auth(mac, (const uint8_t *)&transcript, sizeof(transcript), secret->key);
}

static bool is_signed(const struct handshake *handshake, const struct secret *secret, char speaker,
		      const uint8_t mac[crypto_auth_BYTES])
{
	uint8_t expected[crypto_auth_BYTES];

	sign(handshake, secret, speaker, expected);
	return !sodium_memcmp(expected, mac, sizeof(expected));
}

void handshake_challenge(struct handshake *handshake, const struct secret *secret)
{
	*handshake =
		(struct handshake){ .challenge = { MAGIC, layout(), .release = WEFT_VERSION } };
	memcpy(handshake->challenge.salt, secret->salt, sizeof(secret->salt));
	randombytes_buf(handshake->challenge.nonce, HANDSHAKE_NONCE_SIZE);
}

static int check_release(const struct handshake_challenge *challenge, size_t size,
			 struct error *error)
{
	char release[sizeof(challenge->release) + 1] = "", shown[4 * sizeof(release)];

	if (size < offsetof(struct handshake_challenge, salt) || challenge->magic != MAGIC)
		return error_set(error, -EPROTO,
				 "it is not a Weft fabric, or has another byte order");
	memcpy(release, challenge->release, sizeof(challenge->release));
	if (strcmp(release, WEFT_VERSION) != 0)
		return error_set(error, -EPROTONOSUPPORT,
				 "it runs version %s of Weft and this machine version " WEFT_VERSION
				 "; install the same on both",
				 text_escape(shown, sizeof(shown), release));
	if (size != sizeof(*challenge) || challenge->layout != layout())
		return error_set(error, -EPROTONOSUPPORT,
				 "it runs another build of version " WEFT_VERSION
				 " of Weft; install the same on both");
	return 0;
}

int handshake_prove(struct handshake *handshake, struct secret *secret, const void *challenge,
		    size_t size, const char *folder, struct error *error)
{
	struct handshake_proof *proof = &handshake->proof;
	int rc;

	*handshake = (struct handshake){ 0 };
	memcpy(&handshake->challenge, challenge, MIN(size, sizeof(handshake->challenge)));
	rc = check_release(&handshake->challenge, size, error);
	if (!rc && (!secret->has_key ||
		    memcmp(secret->salt, handshake->challenge.salt, sizeof(secret->salt)) != 0)) {
		memcpy(secret->salt, handshake->challenge.salt, sizeof(secret->salt));
		rc = make_key(secret, error);
	}
	if (rc)
		return rc;
	gethostname(proof->name, sizeof(proof->name) - 1);
	crypto_generichash(proof->folder, sizeof(proof->folder), (const uint8_t *)folder,
			   strlen(folder), NULL, 0);
	randombytes_buf(proof->nonce, sizeof(proof->nonce));
	sign(handshake, secret, 'm', proof->mac);
	return 0;
}

int handshake_verify(struct handshake *handshake, const struct secret *secret, const void *proof,
		     size_t size, struct handshake_welcome *welcome, struct error *error)
{
	if (size != sizeof(handshake->proof))
		return error_set(error, -EPROTO, "the two machines run different versions of Weft");
	memcpy(&handshake->proof, proof, size);
	if (!is_signed(handshake, secret, 'm', handshake->proof.mac))
		return error_set(error, -EACCES,
				 "the secret is wrong; both machines need the same --secret-file");
	sign(handshake, secret, 'h', welcome->mac);
	handshake->proof.name[sizeof(handshake->proof.name) - 1] = '\0';
	return 0;
}

int handshake_confirm(const struct handshake *handshake, const struct secret *secret,
		      const void *welcome, size_t size, struct error *error)
{
	if (size != sizeof(struct handshake_welcome) || !secret->has_key ||
	    !is_signed(handshake, secret, 'h', welcome))
		return error_set(error, -EACCES, "it does not know the secret");
	return 0;
}
