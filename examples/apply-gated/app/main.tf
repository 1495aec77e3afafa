terraform {
  # sluice:ignore TF001 so that the example needs no cloud account; a real pipeline needs a remote backend
  backend "local" {}
}

variable "cidr" {
  type = string
}

resource "terraform_data" "server" {
  input = { network = var.cidr, size = "small" }
}
