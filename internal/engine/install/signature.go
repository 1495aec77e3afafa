package install

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
)

// The first versions whose checksum files have an OpenPGP signature. Every Terraform version has one.
const (
	firstSignedOpenTofu   = "1.6.0"
	firstSignedTerragrunt = "0.98.0"
)

// The vendors' public keys, in ASCII armor.
var (
	// openTofuKey has the fingerprint E3E6 E43D 84CB 852E ADB0 051D 0C0A F313 E5FD 9F80.
	// Source: branding/gpg_key.go in github.com/opentofu/tofudl v0.0.1.
	//go:embed keys/opentofu.asc
	openTofuKey string

	// hashiCorpKey has the fingerprint C874 011F 0AB4 0511 0D02 1055 3436 5D94 72D7 468F.
	// Source: internal/pubkey/pubkey.go in github.com/hashicorp/hc-install v0.10.0.
	//go:embed keys/hashicorp.asc
	hashiCorpKey string

	// gruntworkKey has the fingerprint 68C8 0F86 DF98 E710 C0F2 2E2E 5777 74AC A847 CC49.
	// Source: KEYS in github.com/gruntwork-io/terragrunt at commit 0ff8ef30e.
	//go:embed keys/gruntwork.asc
	gruntworkKey string
)

// verifySignature checks that signature is a detached OpenPGP signature of content by publicKey.
//
// It accepts an expired key. Vendors extend a key's lifetime instead of replacing the key, so the copy in an old Sluice
// binary eventually expires. Rejecting that copy would stop every download, even of releases that were signed before
// the expiry date.
func verifySignature(publicKey string, content, signature []byte) error {
	keyRing, err := openpgp.ReadArmoredKeyRing(strings.NewReader(publicKey))
	if err != nil {
		return fmt.Errorf("parsing the embedded public key: %w", err)
	}
	_, err = openpgp.CheckDetachedSignature(keyRing, bytes.NewReader(content), bytes.NewReader(signature), nil)
	// ErrKeyExpired is safe to accept, because the library returns it only after it has verified the signature and
	// checked that the key is not revoked.
	if err == nil || errors.Is(err, pgperrors.ErrKeyExpired) {
		return nil
	}
	return fmt.Errorf("expected a signature by the key %X: %w", keyRing[0].PrimaryKey.Fingerprint, err)
}
