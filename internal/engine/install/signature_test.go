package install

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

func TestEmbeddedKeysHaveThePublishedFingerprints(t *testing.T) {
	for expected, publicKey := range map[string]string{
		"E3E6E43D84CB852EADB0051D0C0AF313E5FD9F80": openTofuKey,
		"C874011F0AB405110D02105534365D9472D7468F": hashiCorpKey,
		"68C80F86DF98E710C0F22E2E577774ACA847CC49": gruntworkKey,
	} {
		keyRing, err := openpgp.ReadArmoredKeyRing(strings.NewReader(publicKey))
		requireNoError(t, err)
		if actual := fmt.Sprintf("%X", keyRing[0].PrimaryKey.Fingerprint); actual != expected || len(keyRing) != 1 {
			t.Errorf("the first of %d keys is %s, expected only %s", len(keyRing), actual, expected)
		}
		if len(keyRing.KeysByIdUsage(keyRing[0].PrimaryKey.KeyId, packet.KeyFlagSign)) != 1 {
			t.Errorf("the key %s cannot verify signatures", expected)
		}
	}
}

func TestExpiredKeyStillVerifiesUnlessRevoked(t *testing.T) {
	getPastTime := func() time.Time { return time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC) }
	key := newSigningKey(t, packet.Config{Time: getPastTime, KeyLifetimeSecs: 3600})
	signature := key.signText(t, "checksums")
	requireNoError(t, verifySignature(key.exportPublicKey(t), []byte("checksums"), signature))
	if err := verifySignature(key.exportPublicKey(t), []byte("changed"), signature); err == nil {
		t.Error("the expired key verified changed content")
	}
	requireNoError(t, key.entity.RevokeKey(packet.KeyCompromised, "", key.config))
	err := verifySignature(key.exportPublicKey(t), []byte("checksums"), signature)
	if !errors.Is(err, pgperrors.ErrKeyRevoked) {
		t.Errorf("the error for a revoked key is %v, expected ErrKeyRevoked", err)
	}
}
