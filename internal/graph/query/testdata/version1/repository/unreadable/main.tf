resource "terraform_data" "queue" {}
