//go:build linux

package engine

import (
	"context"
	"errors"
	"testing"
)

func TestCancelReachesTheApplyOfALiveRoot(t *testing.T) {
	for command, version := range map[string]string{"apply": "v0.21.0", "live-wave-apply": "v0.22.0"} {
		t.Run(command, func(t *testing.T) {
			fixture := newLiveFixture(t, version)
			// An apply that is not interrupted ends by itself, so that the test fails instead of hanging.
			fixture.writeFiles(map[string]string{"app/main.tf": `
resource "terraform_data" "slow" {
  provisioner "local-exec" { command = "echo waiting $$ >>\"$PROBE_LOG\"; exec sleep 30" }
}
resource "terraform_data" "after_the_cancel" { depends_on = [terraform_data.slow] }`})
			root, plan := fixture.planLiveRoot(PlanOptions{AllowSetCommands: true})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			done := make(chan error, 1)
			go func() {
				_, err := root.Apply(ctx, plan, 0)
				done <- err
			}()
			fixture.waitForCreation()
			cancel()
			assertEqual(t, errors.Is(<-done, context.Canceled), true)
			fixture.assertContains(fixture.takeFakeCommands(), command)
			fixture.assertContains(fixture.readFile("choudoufu/app.tfstate"), `"slow"`)
			fixture.assertNotContains(fixture.readFile("choudoufu/app.tfstate"), "after_the_cancel")
		})
	}
}
