/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The handshake of `weft join`, and its secret's file. Nothing but the true message may pass. */
#include "fabric/relay/handshake.h"
#include "fuzz.h"

static struct secret secret = { .bytes = "a secret of some length", .size = 23 };
static struct handshake head, member;
static struct handshake_welcome welcome;

/* Argon2 is slow on purpose. This stand-in still depends on the secret and the salt. */
int crypto_pwhash(unsigned char *const out, unsigned long long out_size, const char *const password,
		  unsigned long long size, const unsigned char *const salt,
		  unsigned long long passes UNUSED, size_t memory UNUSED, int algorithm UNUSED)
{
	return crypto_generichash(out, out_size, (const uint8_t *)password, size, salt,
				  crypto_pwhash_SALTBYTES);
}

/* The same nonces on each run, so that the seeds and any finding hold. */
void randombytes_buf(void *const bytes, const size_t size)
{
	memset(bytes, 0x5a, size);
}

void fuzz_start(void)
{
	check(!secret_stretch(&secret, NULL));
	handshake_challenge(&head, &secret);
	check(!handshake_prove(&member, &secret, &head.challenge, sizeof(head.challenge), "",
			       NULL));
	check(!handshake_verify(&head, &secret, &member.proof, sizeof(member.proof), &welcome,
				NULL));
	fuzz_seed(&head.challenge, sizeof(head.challenge));
	fuzz_seed(&member.proof, sizeof(member.proof));
	fuzz_seed(&welcome, sizeof(welcome));
}

#define IS(message) (size == sizeof(message) && !memcmp(data, &(message), size))

void fuzz_one(const uint8_t *data, size_t size)
{
	struct handshake handshake = head;
	struct handshake_welcome answer;
	struct error error = { "" };
	struct secret own = secret;

	check(accepted(handshake_verify(&handshake, &secret, data, size, &answer, &error),
		       &error) == IS(member.proof));
	check(accepted(handshake_confirm(&member, &secret, data, size, &error), &error) ==
	      IS(welcome));
	if (accepted(handshake_prove(&handshake, &own, data, size, "", &error), &error)) {
		struct handshake verifier = head;

		check(!handshake_verify(&verifier, &secret, &handshake.proof,
					sizeof(handshake.proof), &answer,
					NULL) == IS(head.challenge));
	}
	if (accepted(secret_load(&own, fuzz_file(data, size), &error), &error))
		check(own.size && own.size <= HANDSHAKE_SECRET_MAX);
}
