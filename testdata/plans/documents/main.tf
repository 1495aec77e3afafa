variable "key" {
  sensitive = true
  default   = <<-EOT
    CANARY line one of version 2
      CANARY "quoted" <line> two & \ more
  EOT
}
variable "config" {
  sensitive = true
  default   = "{\"user\":\"CANARY-user\",\"password\":\"CANARY<2>&é\",\"pin\":86753092}"
}
ephemeral "random_password" "session" { length = 8 }
module "child" {
  source = "./child"
  token  = "CANARY-argument-2"
}
resource "terraform_data" "key" { input = var.key }
resource "terraform_data" "config" { input = var.config }
resource "terraform_data" "big" { input = 9007199254740992 * 1000 + 1 }
resource "terraform_data" "yaml" {
  triggers_replace = <<-EOT
    - kept
    - version 2
    packages:
      - git
  EOT
}
data "local_file" "later" { filename = terraform_data.big.output }
resource "terraform_data" "new" {
  input = "- a\n- b\n"
}
