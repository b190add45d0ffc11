#include "settings/loaded_scripts.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <re2/re2.h>

#include "input/usage_error.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;
using Candidates = std::vector<fs::path>;

constexpr std::size_t max_loaded_scripts = 1000;
/// A larger file is a bundle or a binary, which holds what it needs.
constexpr std::uintmax_t max_source_bytes = std::uintmax_t{4} << 20U;

std::string source_of(const fs::path& file) {
  if (std::error_code missing; file_size(file, missing) > max_source_bytes) return {};
  std::ifstream stream{file, std::ios::binary};
  return {std::istreambuf_iterator<char>{stream}, {}};
}

/// With the packages on the way to it. Gives where its own modules would lie.
fs::path add_python_module(fs::path folder, std::string name, Candidates& files) {
  std::ranges::replace(name, '.', '/');
  for (const fs::path& part : fs::path{name}) {
    folder /= part;
    files.emplace_back(folder.native() + ".py");
    files.push_back(folder / "__init__.py");
  }
  return folder;
}

/// An absolute import starts at `start`, the folder of the script that Python was given.
Candidates python_imports(const std::string& source, const fs::path& folder,
                          const fs::path& start) {
  static const RE2 statement{
      R"((?m)(?:^|[;:])[ \t]*(?:from[ \t]+(\.*)([\w.]*)[ \t]+)?import[ \t]*(\([^)]*\)|[ \t][\w., \t*]+))"};
  static const RE2 imported{R"((\w[\w.]*)(?:\s+as\s+\w+)?)"};
  Candidates files;
  re2::StringPiece rest{source};
  for (std::string dots, from, list; RE2::FindAndConsume(&rest, statement, &dots, &from, &list);) {
    fs::path package = dots.empty() ? start : folder;
    for (std::size_t i = 1; i < dots.size(); ++i) package = package.parent_path();
    package = add_python_module(package, from, files);
    re2::StringPiece names{list};
    for (std::string name; RE2::FindAndConsume(&names, imported, &name);)
      add_python_module(package, name, files);
  }
  return files;
}

Candidates javascript_imports(const std::string& source, const fs::path& folder) {
  static const RE2 statement{R"(\b(?:from|import|require)\s*\(?\s*["'`](\.\.?/[^"'`\n]*))"};
  static constexpr std::array endings{"", ".js", ".cjs", ".mjs", ".ts", "/index.js", "/index.ts"};
  Candidates files;
  re2::StringPiece rest{source};
  for (std::string name; RE2::FindAndConsume(&rest, statement, &name);) {
    if (name.ends_with(".json")) continue;
    for (const char* ending : endings) files.push_back(folder / (name + ending));
    // TypeScript names a file by what it compiles to.
    if (name.ends_with(".js")) files.push_back((folder / name).replace_extension(".ts"));
  }
  return files;
}

/// An expansion before the name may stand for the script's folder or for the root.
Candidates shell_loads(const std::string& source, const fs::path& folder, const fs::path& root) {
  static const RE2 statement{
      R"re((?m)(?:^|[;&|({]|\b(?:then|do|else|exec)\b)[ \t]*)re"
      R"re((?:source|\.|(?:ba|z)?sh|python[\d.]*|node)[ \t]+)re"
      R"re("?(?:(?:\$\([^\n]*\)|\$\{[^\n]*\}|\$\w+|`[^`]*`)"?/)?["']?([\w./-]+))re"};
  Candidates files;
  re2::StringPiece rest{source};
  for (std::string name; RE2::FindAndConsume(&rest, statement, &name);) {
    files.push_back(folder / name);
    files.push_back(root / name);
  }
  return files;
}

bool lies_in(const fs::path& file, const fs::path& folder) {
  return file.native().starts_with((folder / "").native());
}

/// Tests, installed packages and `.env` change with ordinary work.
bool is_watched(const fs::path& file, const fs::path& root) {
  static const RE2 changing{
      R"((?i)(^|[^a-z])(test|spec)s?([^a-z]|$)|(^|/)(node_modules/|\.?venv/|\.env[^/]*$))"};
  std::error_code missing;
  return lies_in(file, root) && is_regular_file(file, missing) &&
         !RE2::PartialMatch(file.lexically_relative(root).native(), changing);
}

/// `start` is as for `python_imports`.
Candidates loads_of(const fs::path& file, const fs::path& start, const fs::path& root) {
  static const RE2 python{R"(\.py |^\S* #!.*(python|\buv\b))"};
  static const RE2 javascript{R"(\.[cm]?[jt]s |^\S* #!.*(node|deno|bun))"};
  const std::string source = source_of(file);
  if (source.find('\0') != std::string::npos) return {};
  const std::string kind = file.extension().native() + ' ' +
                           (source.starts_with("#!") ? source.substr(0, source.find('\n')) : "");
  const fs::path folder = file.parent_path();
  const bool is_python = RE2::PartialMatch(kind, python);
  if (!is_python && !RE2::PartialMatch(kind, javascript)) return shell_loads(source, folder, root);

  Candidates files =
      is_python ? python_imports(source, folder, start) : javascript_imports(source, folder);
  const fs::path top = folder == root ? root : root / *folder.lexically_relative(root).begin();
  std::erase_if(files, [&](const fs::path& one) { return !lies_in(one.lexically_normal(), top); });
  return files;
}

}  // namespace

std::set<fs::path> loaded_scripts(const fs::path& script, const fs::path& root) {
  std::set<fs::path> found;
  if (!is_watched(script, root)) return found;
  std::vector<std::pair<fs::path, fs::path>> ahead{{script, script.parent_path()}};
  while (!ahead.empty()) {
    const auto [file, start] = std::move(ahead.back());
    ahead.pop_back();
    for (const fs::path& candidate : loads_of(file, start, root)) {
      const fs::path path = candidate.lexically_normal();
      if (!is_watched(path, root) || !found.insert(path).second) continue;
      ahead.emplace_back(path, file.extension() == ".py" ? start : path.parent_path());
    }
    if (found.size() > max_loaded_scripts) {
      throw UsageError{fmt::format(
          "{} loads over 1,000 files, too many to watch; install it outside the workspace",
          script.string())};
    }
  }
  return found;
}

}  // namespace tenter
