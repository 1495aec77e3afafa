variable "token" { sensitive = true }
variable "unused" {
  sensitive = true
  default   = "CANARY-default"
}
