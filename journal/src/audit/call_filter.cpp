#include "audit/call_filter.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <re2/re2.h>

#include <tenter/io/text.hpp>
#include <tenter/shell/paths.hpp>

namespace tenter {
namespace {

constexpr std::size_t max_text_bytes = 1024;

std::shared_ptr<const RE2> finder_of(const std::string& text) {
  if (text.size() > max_text_bytes)
    throw std::invalid_argument{"the text to find has at most 1,024 bytes; give a part of it"};
  RE2::Options options{RE2::Quiet};
  options.set_literal(true);
  options.set_case_sensitive(false);
  auto finder = std::make_shared<const RE2>(text, options);
  if (!finder->ok()) throw std::invalid_argument{"the text to find must be UTF-8"};
  return finder;
}

Matcher tools_named(const std::string& text) {
  try {
    return Matcher{text};
  } catch (const std::invalid_argument&) {
    throw std::invalid_argument{
        fmt::format("\"{}\" is neither a tool's name nor a regular expression; write a name such "
                    "as run_command",
                    preview(text))};
  }
}

HostPattern hosts_named(const std::string& text) {
  try {
    return HostPattern{text};
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument{fmt::format("\"{}\" is no host; {}", preview(text), error.what())};
  }
}

bool was_decided_by(const AuditEntry& call, const std::string& name) {
  const auto has_replied = [&](const AuditApproval& approval) {
    if (!approval.decided_by) return false;
    return name == *approval.decided_by ||
           (name == to_string(Decider::approver) &&
            *approval.decided_by != to_string(Decider::cancellation));
  };
  const auto has_decided = [&](const AuditConnection& to) { return name == to.decided_by; };
  const auto has_stood_in = [&](const HookTrace& hook) {
    return has_answered(hook) && (name == hook.name || name == to_string(Decider::hook));
  };
  return name == call.decided_by || name == to_string(call.decider) ||
         std::ranges::any_of(call.hooks, has_stood_in) ||
         std::ranges::any_of(call.approvals, has_replied) ||
         std::ranges::any_of(call.connections, has_decided);
}

}  // namespace

bool has_answered(const HookTrace& hook) {
  return hook.timing == Timing::permission_request && !hook.shadow &&
         (hook.verdict == "allow" || hook.verdict == "skip");
}

CallFilter::CallFilter(AuditFilter filter)
    : given_{std::move(filter)}, tool_{tools_named(given_.tool)} {
  if (!given_.path.empty()) {
    std::ignore = Glob{given_.path};  // An unclosed bracket is more likely a slip than a name.
    path_.emplace(given_.path, Glob::Brackets::also_literal);
  }
  if (!given_.host.empty()) host_ = hosts_named(given_.host);
  if (!given_.text.empty()) text_ = finder_of(given_.text);
}

bool CallFilter::accepts(const AuditEntry& call, WallTime time,
                         std::span<const json::object* const> shown_args,
                         const std::filesystem::path& workspace) const {
  const int step = call.root_step();
  const bool is_in_period =
      given_.since.value_or(time) <= time &&
      std::chrono::floor<std::chrono::milliseconds>(time) <= given_.until.value_or(time);
  if (!is_in_period || given_.step.value_or(step) != step ||
      given_.outcome.value_or(call.outcome) != call.outcome || !accepts_names(call) ||
      !accepts_paths(call, workspace))
    return false;
  return !text_ || RE2::PartialMatch(call.result, *text_) ||
         std::ranges::any_of(shown_args, [&](const json::object* args) { return has_text(*args); });
}

bool CallFilter::accepts_path(std::string_view path, const std::filesystem::path& workspace) const {
  return path_->matches(workspace / path, workspace);
}

bool CallFilter::accepts_host(std::string host, int port) const {
  return host_->matches({std::move(host), static_cast<std::uint16_t>(port)});
}

bool CallFilter::accepts_paths(const AuditEntry& call,
                               const std::filesystem::path& workspace) const {
  const auto matches = [&](const std::string& path) { return accepts_path(path, workspace); };
  // As in a rule, `package.json` is not meant for the thousands in `node_modules`.
  const auto reaches_into = [&](const std::string& folder) {
    return folder == "." || shell::holds(given_.path, shell::base_name(folder)) || matches(folder);
  };
  return !path_ || std::ranges::any_of(call.unlisted_folders, reaches_into) ||
         std::ranges::any_of(call.paths, matches) || std::ranges::any_of(call.changed, matches) ||
         std::ranges::any_of(call.rejected, matches);
}

bool CallFilter::accepts_names(const AuditEntry& call) const {
  const auto is_hook = [&](const HookTrace& hook) { return hook.name == given_.hook; };
  const auto is_host = [&](const AuditConnection& to) { return accepts_host(to.host, to.port); };
  return tool_.matches(call.tool) &&
         (given_.decided_by.empty() || was_decided_by(call, given_.decided_by)) &&
         (given_.hook.empty() || std::ranges::any_of(call.hooks, is_hook)) &&
         (!host_ || std::ranges::any_of(call.connections, is_host));
}

bool CallFilter::has_text(const json::object& args) const {
  return std::ranges::any_of(
      args, [&](const json::key_value_pair& field) { return has_text(field.value()); });
}

bool CallFilter::has_text(const json::value& value) const {
  if (const auto* object = value.if_object()) return has_text(*object);
  if (const auto* array = value.if_array())
    return std::ranges::any_of(*array, [&](const json::value& item) { return has_text(item); });
  if (const auto* text = value.if_string())
    return RE2::PartialMatch({text->data(), text->size()}, *text_);
  return RE2::PartialMatch(json::serialize(value), *text_);
}

}  // namespace tenter
