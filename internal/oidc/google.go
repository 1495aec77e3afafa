package oidc

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
)

// removeRequestToken rewrites the Google credentials file at path so that it reads a token file instead of containing
// requestToken. Google's sign-in action embeds that token, with which any program could request OIDC tokens from the
// forge.
//
// It returns the file's original content. It returns nil, and changes nothing, if the file cannot be read or does not
// contain requestToken.
func (f TokenFiles) removeRequestToken(ctx context.Context, path, requestToken string) (original []byte, err error) {
	original, _ = os.ReadFile(path) // An unreadable file needs no rewrite: an engine cannot read it either.
	if requestToken == "" || !bytes.Contains(original, []byte(requestToken)) {
		return nil, nil
	}
	var account map[string]any
	if err := json.Unmarshal(original, &account); err != nil {
		return nil, fmt.Errorf("parsing the Google credentials file %s: %w", path, err)
	}
	source, _ := account["credential_source"].(map[string]any)
	address, _ := source["url"].(string)
	requestURL, err := url.Parse(address)
	if err != nil || requestURL.Query().Get("audience") == "" {
		return nil, fmt.Errorf("the Google credentials file %s has no audience in credential_source.url; "+
			"create it with google-github-actions/auth, or use auth.gcp", path)
	}
	tokenFile, err := f.writeTokenFile(ctx, requestURL.Query().Get("audience"))
	if err != nil {
		return nil, err
	}
	account["credential_source"] = map[string]string{"file": tokenFile}
	rewritten, err := json.Marshal(account)
	if err != nil {
		return nil, err
	}
	return original, os.WriteFile(path, rewritten, 0o600)
}
