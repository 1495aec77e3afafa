data "terraform_remote_state" "net" {
  backend = "local"
  config  = { path = "../net/terraform.tfstate" }
}
resource "terraform_data" "server" { triggers_replace = data.terraform_remote_state.net.outputs.subnet_id }
resource "terraform_data" "added" {}
