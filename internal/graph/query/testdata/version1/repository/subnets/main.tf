variable "vpc_id" {}
resource "terraform_data" "subnet" {
  for_each         = toset(["a", "b"])
  triggers_replace = var.vpc_id
}
output "first_id" { value = terraform_data.subnet["a"].id }
