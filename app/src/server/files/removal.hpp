#pragma once

#include <filesystem>

#include <tenter/agent/agent.hpp>
#include <tenter/host/session_host.hpp>
#include <tenter/io/files.hpp>

namespace tenter::app {

/// Whether any other session has the same workspace.
Task<bool> shares_workspace(const Agent& agent, const HostedSession& session);

enum class WorkspaceFate { keep, remove_if_unused };

/// Removes what a session that the host has removed leaves on the disk. `root` is the workspace
/// root. Gives whether its workspace went too.
Task<bool> remove_remains(const Agent& agent, std::filesystem::path root, HostedSession session,
                          WorkspaceFate fate);

/// Takes the folder `name` out of `parent` in one step, by moving it into `staging`. Blocks.
void discard_folder(const Descriptor& parent, const std::filesystem::path& name,
                    const std::filesystem::path& staging);

/// Makes a removal from it last through a power cut. Blocks.
void flush_folder(const Descriptor& folder);

}  // namespace tenter::app
