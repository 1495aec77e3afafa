terraform {
  # sluice:ignore TF001 so that the example needs no cloud account; a real pipeline needs a remote backend
  backend "local" {}
}

resource "terraform_data" "vpc" {
  input = "10.0.0.0/16"
}

output "cidr" {
  value = terraform_data.vpc.input
}
