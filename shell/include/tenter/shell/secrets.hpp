#pragma once

#include <array>
#include <string_view>

namespace tenter {

/// Where programs keep a user's credentials, under the home folder.
inline constexpr auto credential_stores = std::to_array<std::string_view>({
    ".aws",
    ".azure",
    ".cache/huggingface/token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".composer/auth.json",
    ".config/composer/auth.json",
    ".config/doctl",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/glab-cli",
    ".config/op",
    ".config/rclone",
    ".config/sops",
    ".docker",
    ".gem/credentials",
    ".git-credentials",
    ".gnupg",
    ".gradle/gradle.properties",
    ".kube",
    ".local/share/keyrings",
    ".m2/settings.xml",
    ".mozilla",
    ".my.cnf",
    ".netrc",
    ".npmrc",
    ".oci",
    ".password-store",
    ".pgpass",
    ".pulumi/credentials.json",
    ".pypirc",
    ".s3cfg",
    ".ssh",
    ".terraform.d/credentials.tfrc.json",
    ".terraformrc",
    ".vault-token",
});

/// Whether a file or folder, by its absolute path, is of a kind that holds secrets. The path may
/// hold the marks of a shell word.
bool holds_secrets(std::string_view path);

/// Whether a search pattern is one for keys or passwords.
bool speaks_of_secrets(std::string_view pattern);

/// Whether a variable, by its name, holds one.
bool is_secret_variable(std::string_view name);

}  // namespace tenter
