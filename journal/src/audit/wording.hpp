#pragma once

#include <string>

#include <fmt/format.h>

#include <tenter/journal/audit.hpp>

// How the audit's facts are put to people.

namespace tenter {

/// `skip`, or of a shadow hook `would skip [shadow]`.
inline std::string verdict_text(const HookTrace& hook) {
  if (!hook.shadow) return hook.verdict;
  const bool has_no_effect = hook.verdict == "proceed" || hook.verdict == "keep" ||
                             hook.verdict == "failed" || hook.verdict == "dropped" ||
                             hook.verdict == "cut_off";
  return fmt::format("{}{} [shadow]", has_no_effect ? "" : "would ", hook.verdict);
}

/// What a call is about: its command, its path or the like, or else all of its arguments.
inline std::string main_argument(const json::object& args) {
  for (const char* key : {"command", "pattern", "path", "url", "question", "prompt"}) {
    const json::value* value = args.if_contains(key);
    if (value && value->is_string()) return std::string{value->get_string()};
  }
  return args.empty() ? "" : json::serialize(args);
}

}  // namespace tenter
