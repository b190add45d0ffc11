#pragma once

#include <span>

#include <tenter/tools/sandbox.hpp>

// The variables of a sandboxed process, as `NAME=value`.
namespace tenter {

/// Replaces those of the same names.
void set_variables(std::vector<std::string>& environment, std::span<const std::string> entries);

/// What any process needs in the sandbox. Blocks.
void adapt_environment(const SandboxOptions& options, const std::filesystem::path& temp_folder,
                       bool has_caches, std::vector<std::string>& environment);

/// Takes `NAME=value` pairs without single quotes, which then outrank git's files.
void add_git_settings(std::vector<std::string>& environment, std::span<const std::string> settings);

/// Whether the call makes a commit or a tag that git is to sign with a key out of its sight.
Task<bool> needs_hidden_signing_key(const SandboxOptions& options, const Invocation& call);

}  // namespace tenter
