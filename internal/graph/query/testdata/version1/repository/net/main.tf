resource "terraform_data" "vpc" { input = "10.0.0.0/16" }
module "subnets" {
  source = "../subnets"
  vpc_id = terraform_data.vpc.id
}
output "subnet_id" { value = module.subnets.first_id }
