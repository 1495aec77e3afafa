package oidc

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/sluice-ci/sluice/ops/spec"
)

// signInVariable holds the path of the job's [signIn] record.
const signInVariable = "SLUICE_SIGN_IN"

var (
	awsKeyVariables         = []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"}
	awsWebIdentityVariables = []string{"AWS_ROLE_ARN", "AWS_ROLE_SESSION_NAME", "AWS_WEB_IDENTITY_TOKEN_FILE"}
	awsProfileVariables     = []string{"AWS_PROFILE", "AWS_DEFAULT_PROFILE"}
	googleFileVariables     = []string{
		"GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE", "GOOGLE_GHA_CREDS_PATH",
	}
	azureEndpointVariables = []string{"ARM_OIDC_REQUEST_URL", "ARM_OIDC_REQUEST_TOKEN"}
	azureOIDCVariables     = slices.Concat(azureEndpointVariables, []string{
		"ARM_USE_OIDC", "ARM_CLIENT_ID", "ARM_TENANT_ID", "ARM_OIDC_TOKEN_FILE_PATH", "AZURE_FEDERATED_TOKEN_FILE",
	})

	// conflictingVariables maps a variable with which a step can select an identity to the Op's variables that conflict
	// with it. An SDK would prefer those variables, or would reject the combination. Static keys and client secrets
	// need no entry, because every SDK prefers them to OIDC.
	conflictingVariables = map[string][]string{
		"AWS_PROFILE":                            awsWebIdentityVariables,
		"AWS_DEFAULT_PROFILE":                    awsWebIdentityVariables,
		"AWS_CONTAINER_CREDENTIALS_FULL_URI":     awsWebIdentityVariables,
		"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": awsWebIdentityVariables,
		"ARM_CLIENT_ID_FILE_PATH":                {"ARM_CLIENT_ID"},
		"ARM_USE_MSI":                            azureOIDCVariables,
		"ARM_USE_AKS_WORKLOAD_IDENTITY":          azureOIDCVariables,
	}

	// trackedVariables are the identity variables that a step can override. The region variables are not among them,
	// because the Op's auth always sets the region.
	trackedVariables = slices.Concat(awsKeyVariables, awsWebIdentityVariables, googleFileVariables, azureOIDCVariables,
		[]string{"ARM_SUBSCRIPTION_ID"}, slices.Collect(maps.Keys(conflictingVariables)))
)

// signIn records a job's identity variables directly after its cloud sign-in, so that later changes can be attributed
// to the user's steps. The zero value represents a job that recorded no sign-in.
type signIn struct {
	Auth spec.Auth `json:"auth"`
	// Hashes has the SHA-256 of each tracked variable.
	Hashes map[string]string `json:"hashes"`
	// Exported names the tracked variables that the sign-in itself set.
	Exported []string `json:"exported"`
	// GoogleFile is the credentials file of Google's action, if that ran.
	GoogleFile string `json:"google_file,omitempty"`

	// directory holds the record and the sign-in's token files.
	directory string
}

// SignIn writes the token files for auth, and returns the NAME=value pairs to export to the job's later steps. On the
// job's first sign-in, it also writes a sign-in record, and adds the variable that holds the record's path. A later
// sign-in writes to the directory of the first one instead of f.Dir. If auth is the zero value, SignIn writes nothing.
func (f TokenFiles) SignIn(ctx context.Context, auth spec.Auth, getenv func(string) string) ([]string, error) {
	previous, err := readSignIn(getenv(signInVariable))
	if err != nil || auth.IsZero() {
		return nil, err
	}
	if previous.directory != "" {
		f.Dir = previous.directory
		return f.Write(ctx, auth)
	}
	environ, err := f.Write(ctx, auth)
	if err != nil {
		return nil, err
	}
	recordVariable, err := f.writeSignIn(newSignIn(auth, parseVariables(environ), getenv))
	if err != nil {
		return nil, err
	}
	return append(environ, recordVariable), nil
}

// RecordActionSignIn writes a sign-in record to directory. It is called after the cloud vendors' CI actions have signed
// in with the identity auth. It returns the NAME=value pair to export, which holds the record's path.
func RecordActionSignIn(auth spec.Auth, directory string, getenv func(string) string) (string, error) {
	var names []string
	if auth.AWS != nil {
		names = append(names, awsKeyVariables...)
	}
	if auth.GCP != nil {
		names = append(names, googleFileVariables...)
	}
	exported := variables{}
	for _, name := range names {
		exported[name] = getenv(name)
	}
	return TokenFiles{Dir: directory}.writeSignIn(newSignIn(auth, exported, getenv))
}

// newSignIn returns the record of a sign-in as auth that set the variables in exported. It reads every other tracked
// variable with getenv.
func newSignIn(auth spec.Auth, exported variables, getenv func(string) string) signIn {
	record := signIn{Auth: auth, Hashes: map[string]string{}, GoogleFile: exported["GOOGLE_GHA_CREDS_PATH"]}
	for _, name := range trackedVariables {
		value, isExported := exported[name]
		if isExported {
			record.Exported = append(record.Exported, name)
		} else {
			value = getenv(name)
		}
		record.Hashes[name] = hashValue(value)
	}
	return record
}

func hashValue(value string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(value))) }

// writeSignIn writes record to f.Dir, and returns the NAME=value pair that holds the file's path.
func (f TokenFiles) writeSignIn(record signIn) (variable string, err error) {
	data, err := json.Marshal(record)
	if err != nil {
		return "", err
	}
	path, err := f.replaceFile("sign-in.json", data)
	if err != nil {
		return "", fmt.Errorf("recording the cloud sign-in: %w", err)
	}
	return signInVariable + "=" + path, nil
}

// readSignIn reads the sign-in record at path. It returns the zero record if path is empty.
func readSignIn(path string) (signIn, error) {
	if path == "" {
		return signIn{}, nil
	}
	record := signIn{directory: filepath.Dir(path)}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &record)
	}
	if err != nil {
		return signIn{}, fmt.Errorf("reading the record of the cloud sign-in from %s=%s: %w; "+
			"no step may change that variable or file", signInVariable, path, err)
	}
	return record, nil
}

func (s signIn) hasAuth(auth spec.Auth) bool { return reflect.DeepEqual(s.Auth, auth) }

// findOverrides returns the identity variables that a workflow step changed after the sign-in. current is the job's
// environment now. It omits a variable that the step cleared, set to false, or set to the same value as in
// authVariables, because such a variable selects no other identity. authVariables is the result of [TokenFiles.Write].
func (s signIn) findOverrides(current, authVariables variables) variables {
	overrides := variables{}
	for name, hash := range s.Hashes {
		value := current[name]
		isTurnedOff := conflictingVariables[name] != nil && (value == "false" || value == "0")
		if value != "" && value != authVariables[name] && hashValue(value) != hash && !isTurnedOff {
			overrides[name] = value
		}
	}
	// Drop Azure's request URL and request token unless both are overridden, because they work only together. The URL
	// can be alone if a step copied the forge's request token, which Sluice removes from the engine's environment.
	if overrides["ARM_OIDC_REQUEST_URL"] == "" || overrides["ARM_OIDC_REQUEST_TOKEN"] == "" {
		for _, name := range azureEndpointVariables {
			delete(overrides, name)
		}
	}
	return overrides
}

// computeChanges returns the variables to change in the job's environment, where an empty value removes a variable. It
// removes the variables that the sign-in exported, adds each variable in renewable that does not conflict with
// overrides, and then adds overrides, which take precedence.
func (s signIn) computeChanges(renewable, overrides variables) variables {
	renewable = maps.Clone(renewable)
	for name := range overrides {
		for _, conflicting := range conflictingVariables[name] {
			delete(renewable, conflicting)
		}
	}
	changes := variables{}
	for _, name := range s.Exported {
		changes[name] = ""
	}
	maps.Copy(changes, renewable)
	maps.Copy(changes, overrides)
	return changes
}
