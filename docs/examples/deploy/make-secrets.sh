#!/bin/sh
# Writes the secrets of compose.yaml into ./secrets. It fails if that exists, so no key is lost.
set -eu

# The folder keeps other users out. The files must be readable by the containers' users.
mkdir -m 700 secrets
umask 022
password=$(openssl rand -hex 24)
echo "$password" > secrets/database_password
echo "postgres://kurier:$password@postgres/kurier?sslmode=disable" > secrets/database_url
openssl rand -base64 32 > secrets/encryption_key
