action "local_command" "notify" {
  config {
    command   = "echo"
    arguments = ["hello"]
  }
}
resource "terraform_data" "a" {
  lifecycle {
    action_trigger {
      events  = [after_create]
      actions = [action.local_command.notify]
    }
  }
}
terraform {
  required_providers {
    local = { source = "hashicorp/local" }
  }
}
