package engine

import (
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"
)

func TestParseLockError(t *testing.T) {
	const info = "\nLock Info:\n  ID:        listed\n  Path:      \n  Operation: OperationTypePlan\n" +
		"  Who:       me@host\n  Version:   1.9.8\n  Created:   2026-01-02 03:04:05.5 +0000 UTC\n  Info:      \n"
	listed := &Lock{"listed", "OperationTypePlan", "me@host", time.Date(2026, 1, 2, 3, 4, 5, 5e8, time.UTC)}
	for _, test := range []struct {
		backendType, text string
		expected          *Lock
	}{
		{"s3", "PreconditionFailed" + info, listed},
		{"s3", "AccessDenied", nil},
		{"http", "HTTP remote state already locked: ID=listed" + info, listed},
		{"http", "HTTP remote state already\nlocked:\nID=holder" + info, &Lock{ID: "holder"}},
		{"http", "HTTP remote state already locked: ID=" + info, &Lock{}},
		{"http", "HTTP remote state already locked, failed to unmarshal body" + info, &Lock{}},
		{"pg", "Workspace is already locked: default" + info, &Lock{}},
		{"", "Already locked for workspace creation: prod" + info, &Lock{}},
		{"pg", "pq: permission denied" + info, nil},
	} {
		t.Run(test.backendType, func(t *testing.T) {
			var actual *Lock
			if lock, isLocked := parseLockError("Error message: "+test.text, test.backendType); isLocked {
				actual = &lock
			}
			assertEqual(t, actual, test.expected)
		})
	}
}

func TestFindLockHolderOnTheHTTPBackend(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		type response struct {
			status int
			body   string
		}
		var lockResponse atomic.Pointer[response]
		handleRequest := func(writer http.ResponseWriter, request *http.Request) {
			if request.Method == "LOCK" {
				writer.WriteHeader(lockResponse.Load().status)
				_, _ = io.WriteString(writer, lockResponse.Load().body)
			}
		}
		backendBlock := fixture.startHTTPBackend(http.HandlerFunc(handleRequest))
		fixture.writeFiles(map[string]string{"app/main.tf": backendBlock + `
data "terraform_remote_state" "fails_the_plan" {
  backend = "local"
  config  = { path = "missing.tfstate" }
}`})
		root, err := fixture.newEngine().Init(fixture.Context(), fixture.newTarget("app"))
		fixture.requireNoError(err)
		for lockReply, expected := range map[response]string{
			{http.StatusLocked, `{"ID": "theirs", "Who": "them@host"}`}: `"theirs" "them@host" held=true failed=false`,
			{http.StatusLocked, "locked"}:                               `"" "" held=true failed=false`,
			{http.StatusOK, ""}:                                         `"" "" held=false failed=false`,
			{http.StatusForbidden, ""}:                                  `"" "" held=false failed=true`,
		} {
			lockResponse.Store(&lockReply)
			lock, isLocked, err := root.FindLockHolder(fixture.Context())
			actual := fmt.Sprintf("%q %q held=%v failed=%v", lock.ID, lock.Who, isLocked, err != nil)
			assertEqual(fixture.T, actual, expected)
		}
	})
}
