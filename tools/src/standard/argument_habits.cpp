#include "standard/argument_habits.hpp"

#include <algorithm>
#include <cmath>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include "text/json_text.hpp"
#include "text/shell_quoting.hpp"

namespace tenter {
namespace {

/// Some agents count a timeout in seconds. Nobody gives a command less than a second.
constexpr double max_timeout_seconds = 999;

/// One that would replace another argument stays, and is reported.
void rename(json::object& args, std::initializer_list<std::string_view> habits,
            std::string_view name) {
  for (const std::string_view habit : habits) {
    if (!args.contains(habit) || args.contains(name)) continue;
    json::value value = std::move(args[habit]);
    args.erase(habit);
    args[name] = std::move(value);
  }
}

void translate_any(json::object& args) {
  args.erase("description");
}

void translate_file_call(json::object& args) {
  translate_any(args);
  rename(args, {"file_path", "filePath"}, "path");
  rename(args, {"oldString", "oldText", "old_str"}, "old_string");
  rename(args, {"newString", "newText", "new_str"}, "new_string");
  rename(args, {"replaceAll"}, "replace_all");
}

void translate_search(json::object& args) {
  translate_any(args);
  rename(args, {"-i", "ignoreCase"}, "ignore_case");
  rename(args, {"include"}, "glob");
  for (const char* habit : {"-A", "-B", "-C", "context_lines"}) {
    const auto lines = integer_in(args, habit);
    if (!lines) continue;
    args["context"] = std::max(*lines, integer_in(args, "context").value_or(0));
    args.erase(habit);
  }
  // These only ask for less than a result has, which is bounded anyway.
  for (const char* habit : {"-n", "output_mode", "head_limit"}) args.erase(habit);
}

void translate_timeout(json::object& args) {
  const json::value* timeout = args.if_contains("timeout");
  if (!timeout || !timeout->is_number() || args.contains("timeout_ms")) return;
  const auto amount = timeout->to_number<double>();
  if (amount > 0 && amount <= max_timeout_seconds)
    args["timeout"] = static_cast<std::int64_t>(std::ceil(amount * 1000));
  rename(args, {"timeout"}, "timeout_ms");
}

/// A `~` stays outside the quotes, so that it means the command's home folder.
std::string operand_of_cd(const std::string& folder) {
  if (folder == "~") return folder;
  if (folder.starts_with("~/")) return "~/" + single_quoted(folder.substr(2));
  return single_quoted(folder.starts_with('-') ? "./" + folder : folder);
}

/// As part of the command, the folder is seen by every guard, hook and approver.
void translate_folder(json::object& args) {
  for (const char* habit : {"workdir", "cwd"}) {
    const json::value* given = args.if_contains(habit);
    if (!given || !given->is_string() || string_in(args, "command").empty()) continue;
    const std::string folder{given->get_string()};
    args.erase(habit);
    if (folder.empty() || folder == ".") return;
    // With `&&`, the rest of `a; b` would run in the wrong place if the folder were missing.
    args["command"] =
        fmt::format("cd {} || exit; {}", operand_of_cd(folder), string_in(args, "command"));
    return;
  }
}

void translate_command(json::object& args) {
  translate_any(args);
  rename(args, {"cmd"}, "command");
  rename(args, {"run_in_background"}, "background");
  translate_timeout(args);
  translate_folder(args);
}

}  // namespace

Schema::Translation translation_for(std::string_view tool) {
  if (tool == "run_command") return translate_command;
  if (tool == "search") return translate_search;
  return tool.ends_with("_file") ? translate_file_call : translate_any;
}

}  // namespace tenter
