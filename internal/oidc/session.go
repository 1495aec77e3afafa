package oidc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/sluice-ci/sluice/ops/spec"
)

// RenewalInterval is the time between renewals of a token file. It allows three consecutive renewals to fail within the
// five-minute lifetime of GitHub's tokens.
const RenewalInterval = time.Minute

// SessionOptions configure a [Session].
type SessionOptions struct {
	// Files has the token source, and a private directory that the caller deletes after the run.
	Files TokenFiles
	// Getenv reads the job's whole environment, including the variables that are withheld from engines.
	Getenv func(string) string
	// Mask receives each token before any program can read it.
	Mask func(secrets ...string)
	// ReportError receives each failure to renew a token.
	ReportError func(error)
}

// Session keeps the credentials of one run valid until it is closed. It is safe for concurrent use.
type Session struct {
	options SessionOptions
	signIn  signIn
	// originalFiles has the former content of each rewritten Google credentials file, by path.
	originalFiles map[string][]byte
	// tokenFiles is the set of token files to renew. Its keys have the type [tokenFile].
	tokenFiles  sync.Map
	stopRenewal func()

	mu       sync.Mutex
	endpoint *azureEndpoint
	// fileVariables and opChanges cache the results of writeFiles and computeOpChanges, by the JSON of their auth.
	fileVariables, opChanges map[string]variables
}

// tokenFile identifies the file that [TokenFiles.writeTokenFile] writes.
type tokenFile struct{ directory, audience string }

// StartSession reads the job's sign-in record, removes the forge's request token from the job's Google credentials
// files, and starts renewing tokens. Cancelling ctx does not stop the renewal, because an interrupted apply still has
// to save its state.
func StartSession(ctx context.Context, options SessionOptions) (*Session, error) {
	record, err := readSignIn(options.Getenv(signInVariable))
	if err != nil {
		return nil, err
	}
	session := &Session{
		options: options, signIn: record, originalFiles: map[string][]byte{},
		fileVariables: map[string]variables{}, opChanges: map[string]variables{},
	}
	renewalContext, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var renewal sync.WaitGroup
	renewal.Go(func() { session.renewTokens(renewalContext) })
	session.stopRenewal = func() {
		cancel()
		renewal.Wait()
	}
	if err := session.rewriteGoogleFiles(ctx); err != nil {
		return nil, errors.Join(err, session.Close())
	}
	return session, nil
}

// Close stops the token renewal and the Azure endpoint, and restores the rewritten Google credentials files for the
// job's later steps.
func (s *Session) Close() error {
	s.stopRenewal()
	s.mu.Lock()
	defer s.mu.Unlock()
	var errs []error
	if s.endpoint != nil {
		errs = append(errs, s.endpoint.server.Close())
	}
	for path, content := range s.originalFiles {
		errs = append(errs, os.WriteFile(path, content, 0o600))
	}
	return errors.Join(errs...)
}

// AddIdentity returns environ with the variables for renewable credentials of auth added. They replace any credentials
// that the job's sign-in exported for auth.
func (s *Session) AddIdentity(ctx context.Context, environ []string, auth spec.Auth) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	authVariables, err := s.writeFiles(ctx, auth)
	if err != nil {
		return nil, err
	}
	renewable, err := s.makeRenewable(authVariables)
	if err != nil {
		return nil, err
	}
	return s.getSignIn(auth).computeChanges(renewable, nil).applyTo(environ), nil
}

// AddOpIdentity is like [Session.AddIdentity], but if one of the user's steps selected an identity after the job's
// sign-in, that identity takes precedence over auth. Every call must pass the same environ, because the changes are
// cached for each auth.
func (s *Session) AddOpIdentity(ctx context.Context, environ []string, auth spec.Auth) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	changes, err := getOrCompute(s.opChanges, auth, func() (variables, error) {
		return s.computeOpChanges(ctx, parseVariables(environ), auth)
	})
	if err != nil {
		return nil, err
	}
	return changes.applyTo(environ), nil
}

// computeOpChanges returns the variables that [Session.AddOpIdentity] must change in current, the job's environment.
// These are the renewable credentials for auth, overridden by any identity that a step selected after the sign-in. On
// AWS, it also makes profiles that take their credentials from the environment use the role of auth. It may modify
// current.
func (s *Session) computeOpChanges(ctx context.Context, current variables, auth spec.Auth) (variables, error) {
	authVariables, err := s.writeFiles(ctx, auth)
	if err != nil {
		return nil, err
	}
	renewable, err := s.makeRenewable(authVariables)
	if err != nil {
		return nil, err
	}
	record := s.getSignIn(auth)
	overrides := record.findOverrides(current, authVariables)
	if auth.AWS == nil {
		return record.computeChanges(renewable, overrides), nil
	}
	sharedFiles := readAWSSharedFiles(current)
	// Ignore a selected profile that has no credentials, so that it does not replace the Op's role.
	for _, name := range awsProfileVariables {
		if sharedFiles.hasOnlySettings(overrides[name]) {
			delete(overrides, name)
		}
	}
	changes := record.computeChanges(renewable, overrides)
	maps.Copy(current, changes)
	// Leave the profiles unchanged if there are static keys, because "credential_source = Environment" then works.
	if current["AWS_ACCESS_KEY_ID"] != "" {
		return changes, nil
	}
	chained, err := s.options.Files.chainProfiles(sharedFiles, authVariables)
	maps.Copy(changes, chained)
	return changes, err
}

// getSignIn returns the record of the job's cloud sign-in if that sign-in used the identity auth, and otherwise the
// zero record.
func (s *Session) getSignIn(auth spec.Auth) signIn {
	if s.signIn.hasAuth(auth) {
		return s.signIn
	}
	return signIn{}
}

// writeFiles writes the token files for auth, once for each auth, and returns the variables that select them. If the
// job signed in as auth, it reuses the directory of that sign-in, because an AWS profile that a step wrote may name a
// token file there.
func (s *Session) writeFiles(ctx context.Context, auth spec.Auth) (variables, error) {
	return getOrCompute(s.fileVariables, auth, func() (variables, error) {
		directory := cmp.Or(s.getSignIn(auth).directory, s.options.Files.Dir)
		environ, err := s.newRenewingTokenFiles(directory).Write(ctx, auth)
		return parseVariables(environ), err
	})
}

// makeRenewable returns authVariables with Azure's token file replaced by the session's azureEndpoint, which it starts
// on first use. It clears the token file's variable, because every Azure client would prefer the file. Without an Azure
// token file, it returns authVariables unchanged.
func (s *Session) makeRenewable(authVariables variables) (variables, error) {
	azureTokenFile := authVariables["ARM_OIDC_TOKEN_FILE_PATH"]
	if azureTokenFile == "" {
		return authVariables, nil
	}
	if s.endpoint == nil {
		endpoint, err := startAzureEndpoint(s.requestEndpointToken)
		if err != nil {
			return nil, err
		}
		s.endpoint = endpoint
		s.options.Mask(endpoint.bearerToken)
	}
	renewable := maps.Clone(authVariables)
	maps.Copy(renewable, variables{
		"ARM_OIDC_REQUEST_URL": s.endpoint.url, "ARM_OIDC_REQUEST_TOKEN": s.endpoint.bearerToken,
		// Clear both variables, because OpenTofu 1.13 reads AZURE_FEDERATED_TOKEN_FILE as the default of
		// ARM_OIDC_TOKEN_FILE_PATH.
		"ARM_OIDC_TOKEN_FILE_PATH": "", "AZURE_FEDERATED_TOKEN_FILE": "",
		// Keep the token file's path available to the user's scripts that run "az login".
		"SLUICE_AZURE_TOKEN_FILE": azureTokenFile,
	})
	return renewable, nil
}

// rewriteGoogleFiles removes the forge's request token from each Google credentials file of the job. It saves the
// original content, which Close restores.
func (s *Session) rewriteGoogleFiles(ctx context.Context) error {
	paths := []string{s.signIn.GoogleFile}
	for _, name := range googleFileVariables {
		paths = append(paths, s.options.Getenv(name))
	}
	files := s.newRenewingTokenFiles(s.options.Files.Dir)
	for _, path := range paths {
		original, err := files.removeRequestToken(ctx, path, s.options.Getenv(RequestTokenVariable))
		if original != nil {
			s.originalFiles[path] = original
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// newRenewingTokenFiles returns a [TokenFiles] that writes to directory, and registers each token file that it writes
// for renewal by the session.
func (s *Session) newRenewingTokenFiles(directory string) TokenFiles {
	files := s.options.Files
	files.Dir = directory
	files.Source = func(ctx context.Context, audience string) (string, error) {
		token, err := s.requestToken(ctx, audience)
		if err == nil {
			s.tokenFiles.Store(tokenFile{directory, audience}, nil)
		}
		return token, err
	}
	return files
}

// renewTokens rewrites each file in s.tokenFiles every RenewalInterval, until ctx is done.
func (s *Session) renewTokens(ctx context.Context) {
	ticks := time.Tick(RenewalInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		for key := range s.tokenFiles.Range {
			file := key.(tokenFile)
			_, err := s.newRenewingTokenFiles(file.directory).writeTokenFile(ctx, file.audience)
			if err != nil && ctx.Err() == nil {
				s.options.ReportError(err)
			}
		}
	}
}

// requestToken requests an OIDC token for audience, and masks it before returning it.
func (s *Session) requestToken(ctx context.Context, audience string) (string, error) {
	token, err := s.options.Files.Source(ctx, audience)
	if err == nil {
		s.options.Mask(token)
	}
	return token, err
}

// requestEndpointToken is the token source of the Azure endpoint. It is like requestToken, but also reports a failure
// to s.options.ReportError, because the endpoint's response omits the cause.
func (s *Session) requestEndpointToken(ctx context.Context, audience string) (string, error) {
	token, err := s.requestToken(ctx, audience)
	if err != nil {
		s.options.ReportError(wrapTokenError(audience, err))
	}
	return token, err
}

// getOrCompute returns the variables in cache for auth. If there are none, it calls compute, and caches the result
// unless compute fails.
func getOrCompute(cache map[string]variables, auth spec.Auth, compute func() (variables, error)) (variables, error) {
	key, err := json.Marshal(auth)
	if err != nil {
		return nil, err
	}
	if cached, found := cache[string(key)]; found {
		return cached, nil
	}
	computed, err := compute()
	if err == nil {
		cache[string(key)] = computed
	}
	return computed, err
}
