// Package bench compares "sluice run" with the bare engine and with Terragrunt, on Linux. See docs/performance.md.
package bench
