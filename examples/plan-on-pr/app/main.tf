terraform {
  # sluice:ignore TF001 so that the example needs no cloud account; a real pipeline needs a remote backend
  backend "local" {}
}

resource "terraform_data" "server" {
  input = { size = "small" }
}
