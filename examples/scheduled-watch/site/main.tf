terraform {
  # sluice:ignore TF001, TF003 so that the example runs anywhere; a real pipeline needs a remote backend and a lock file
  backend "local" {}

  required_providers {
    local = { source = "hashicorp/local" }
  }
}

# This file simulates a cloud resource. Edit it manually to cause drift.
resource "local_file" "banner" {
  filename = "banner.txt"
  content  = "Welcome\n"
}
