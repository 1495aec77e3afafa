package install

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.RunIsolated(m)) }

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// signingKey is a generated OpenPGP key.
type signingKey struct {
	entity *openpgp.Entity
	config *packet.Config
}

func newSigningKey(t *testing.T, config packet.Config) signingKey {
	t.Helper()
	config.Algorithm = packet.PubKeyAlgoEdDSA
	entity, err := openpgp.NewEntity("Vendor", "", "vendor@example.invalid", &config)
	requireNoError(t, err)
	return signingKey{entity: entity, config: &config}
}

func (k signingKey) exportPublicKey(t *testing.T) string {
	t.Helper()
	var armored strings.Builder
	encoder, err := armor.Encode(&armored, openpgp.PublicKeyType, nil)
	requireNoError(t, err)
	requireNoError(t, errors.Join(k.entity.Serialize(encoder), encoder.Close()))
	return armored.String()
}

func (k signingKey) signText(t *testing.T, text string) []byte {
	t.Helper()
	var signature bytes.Buffer
	requireNoError(t, openpgp.DetachSign(&signature, k.entity, strings.NewReader(text), k.config))
	return signature.Bytes()
}

// buildAsset returns program in the format of release.assetFile. In an archive, a license file precedes it.
func buildAsset(t *testing.T, release release, program []byte) []byte {
	t.Helper()
	var asset bytes.Buffer
	members := []struct {
		name    string
		content []byte
	}{{"LICENSE", []byte("terms")}, {release.executable, program}}
	switch path.Ext(release.assetFile) {
	case ".zip":
		archive := zip.NewWriter(&asset)
		for _, member := range members {
			writer, err := archive.CreateHeader(&zip.FileHeader{Name: member.name})
			requireNoError(t, err)
			_, err = writer.Write(member.content)
			requireNoError(t, err)
		}
		requireNoError(t, archive.Close())
	case ".gz":
		compressor := gzip.NewWriter(&asset)
		archive := tar.NewWriter(compressor)
		for _, member := range members {
			requireNoError(t, archive.WriteHeader(&tar.Header{Name: member.name, Size: int64(len(member.content))}))
			_, err := archive.Write(member.content)
			requireNoError(t, err)
		}
		requireNoError(t, errors.Join(archive.Close(), compressor.Close()))
	default:
		return program
	}
	return asset.Bytes()
}

// fakeMirror serves one release on a loopback address. Its Options trust key, which made signature.
type fakeMirror struct {
	Options
	key       signingKey
	asset     []byte
	checksums string
	// signature is not served if it is nil.
	signature     []byte
	downloadCount atomic.Int32
	// injectFault is called for each request for the asset, counted from 1. It returns true if it has responded.
	injectFault func(requestNumber int32, response http.ResponseWriter) bool
}

// startMirror also empties PATH, so that no installed program is found.
func startMirror(t *testing.T, name, version string, program []byte) *fakeMirror {
	t.Helper()
	t.Setenv("PATH", t.TempDir())
	release, _ := findRelease(name, version, runtime.GOOS, runtime.GOARCH)
	mirror := &fakeMirror{key: newSigningKey(t, packet.Config{}), asset: buildAsset(t, release, program)}
	checksum := sha256.Sum256(mirror.asset)
	mirror.setChecksums(t, fmt.Sprintf("%064d  %s.sig\r\n%x  %[2]s\r\n", 0, release.assetFile, checksum))
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		switch file := strings.TrimPrefix(request.URL.Path, "/files/"+name+"/"+version+"/"); {
		case file == release.checksumFile:
			_, _ = io.WriteString(response, mirror.checksums)
		case file == release.signatureFile && mirror.signature != nil:
			_, _ = response.Write(mirror.signature)
		case file == release.assetFile:
			mirror.serveAsset(response)
		default:
			http.NotFound(response, request)
		}
	}))
	t.Cleanup(server.Close)
	mirror.Options = Options{
		Dir:       filepath.Join(t.TempDir(), "tools é"),
		Mirror:    "http://bot:password@" + server.Listener.Addr().String() + "/files/",
		publicKey: mirror.key.exportPublicKey(t),
	}
	return mirror
}

// setChecksums replaces the checksum file and signs it.
func (m *fakeMirror) setChecksums(t *testing.T, checksums string) {
	m.checksums = checksums
	m.signature = m.key.signText(t, checksums)
}

func (m *fakeMirror) serveAsset(response http.ResponseWriter) {
	requestNumber := m.downloadCount.Add(1)
	if m.injectFault == nil || !m.injectFault(requestNumber, response) {
		_, _ = response.Write(m.asset)
	}
}
