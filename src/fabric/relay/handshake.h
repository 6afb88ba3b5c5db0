/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * How two machines prove to each other that they hold the same secret, without sending it:
 *
 *   head:   a challenge, with its release, a salt and a nonce
 *   member: a proof, with its name, a nonce of its own and a MAC of all that
 *   head:   a welcome, with another MAC of the same
 *
 * The key is the secret stretched by Argon2id, so that a recorded exchange makes guessing slow.
 * The member goes first, so a stranger who connects learns nothing that depends on the secret.
 * There is no I/O here.
 */
#pragma once

#include "base/error.h"

#include <sodium.h>

enum {
	HANDSHAKE_NONCE_SIZE = 32,
	HANDSHAKE_SECRET_MAX = 4096,
	HANDSHAKE_SECRET_SHORT = 16,
};

struct secret {
	uint8_t bytes[HANDSHAKE_SECRET_MAX + 1];
	size_t size;
	bool has_key;
	uint8_t salt[crypto_pwhash_SALTBYTES];
	uint8_t key[crypto_auth_KEYBYTES];
};

/* Every release begins with these, so that a mismatch can be named. */
struct handshake_challenge {
	uint32_t magic;
	uint32_t layout; /* a digest of the sizes of what travels as it is */
	char release[32];
	uint8_t salt[crypto_pwhash_SALTBYTES];
	uint8_t nonce[HANDSHAKE_NONCE_SIZE];
};
static_assert(sizeof(struct handshake_challenge) == 88, "a challenge has no padding");

struct handshake_proof {
	char name[72];	    /* the machine's */
	uint8_t folder[16]; /* a digest of its path, which tells one machine's members apart */
	uint8_t nonce[HANDSHAKE_NONCE_SIZE];
	uint8_t mac[crypto_auth_BYTES];
};

struct handshake_welcome {
	uint8_t mac[crypto_auth_BYTES];
};

/* One exchange, as either end sees it. */
struct handshake {
	struct handshake_challenge challenge;
	struct handshake_proof proof;
};

/* Any bytes will do. Text gives the same secret whatever its encoding and line end. */
int secret_load(struct secret *secret, const char *path, struct error *error);

/* For the head, once: chooses the salt. */
int secret_stretch(struct secret *secret, struct error *error);

/* The head's two steps. */
void handshake_challenge(struct handshake *handshake, const struct secret *secret);
int handshake_verify(struct handshake *handshake, const struct secret *secret, const void *proof,
		     size_t size, struct handshake_welcome *welcome, struct error *error);

/* The member's two. The first fills in `handshake->proof`. */
int handshake_prove(struct handshake *handshake, struct secret *secret, const void *challenge,
		    size_t size, const char *folder, struct error *error);
int handshake_confirm(const struct handshake *handshake, const struct secret *secret,
		      const void *welcome, size_t size, struct error *error);
