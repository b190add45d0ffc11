#include "format/project_rules.hpp"

#include <map>
#include <optional>
#include <stdexcept>
#include <vector>

#include <re2/re2.h>

#include <tenter/io/strings.hpp>
#include <tenter/tools/control_files.hpp>
#include <tenter/tools/files.hpp>
#include <tenter/tools/glob.hpp>

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_settings_bytes = std::size_t{1} << 20U;
/// Alone, rustfmt assumes the 2015 edition, which has no `async`.
constexpr const char* usual_edition = "2021";

/// From the file's own up to the top of the repository, or else of the workspace.
std::vector<fs::path> folders_above(const ResolvedPath& file) {
  const fs::path top = file.fenced ? file.root : repository_above(file.root).value_or(file.root);
  std::vector<fs::path> folders;
  for (fs::path folder = file.real; folder != top && folder.has_relative_path();) {
    folder = folder.parent_path();
    folders.push_back(folder);
  }
  return folders;
}

std::optional<std::string> text_of(const fs::path& file) {
  try {
    const std::string bytes = open_for_reading({"/", file}).read_all(max_settings_bytes);
    return std::string{without_bom(bytes)};
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

/// The values of a TOML file that stand on one line, by their dotted keys, without blanks or
/// quotes.
std::map<std::string, std::string> values_in(std::string_view toml) {
  static const RE2 unwanted{R"([\s"']+|#.*)"};
  static const RE2 header{R"(\[+([\w.-]+)\]+)"};
  std::map<std::string, std::string> values;
  std::string table;
  for (const std::string_view given : lines_of(toml)) {
    std::string line{given};
    RE2::GlobalReplace(&line, unwanted, "");
    if (std::string name; RE2::FullMatch(line, header, &name)) table = name + '.';
    if (const auto sign = line.find('='); sign != std::string::npos)
      values.emplace(table + line.substr(0, sign), line.substr(sign + 1));
  }
  return values;
}

std::optional<std::string> edition_by_cargo(const std::vector<fs::path>& folders) {
  bool inherits = false;
  for (const fs::path& folder : folders) {
    auto manifest = values_in(text_of(folder / "Cargo.toml").value_or(""));
    if (!inherits && !manifest.contains("package.name")) continue;
    const std::string own = manifest["package.edition"];
    inherits |= own.starts_with('{') || manifest.contains("package.edition.workspace");
    if (!inherits) return own.empty() ? "2015" : own;
    if (manifest.contains("workspace.package.edition"))
      return manifest["workspace.package.edition"];
  }
  return std::nullopt;
}

}  // namespace

std::string rust_edition_of(const ResolvedPath& file) {
  const std::vector<fs::path> folders = folders_above(file);
  if (const auto edition = edition_by_cargo(folders);
      edition && RE2::FullMatch(*edition, R"(\d{4})"))
    return *edition;
  for (const fs::path& folder : folders) {
    for (const char* name : {".rustfmt.toml", "rustfmt.toml"}) {
      if (const auto settings = text_of(folder / name))
        return values_in(*settings).contains("edition") ? "" : usual_edition;
    }
  }
  return usual_edition;
}

bool is_ignored_by_prettier(const ResolvedPath& file) {
  for (const fs::path& folder : folders_above(file)) {
    const std::string list = text_of(folder / ".prettierignore").value_or("");
    bool is_listed = false;
    for (const std::string_view line : lines_of(list)) {
      if (trimmed(line).empty() || line.starts_with('#')) continue;
      try {
        const Glob glob{line};
        if (glob.matches(file.real, folder)) is_listed = !glob.negated();
      } catch (const std::invalid_argument&) {
        continue;  // Prettier too passes over a line that is no pattern.
      }
    }
    if (is_listed) return true;
  }
  return false;
}

}  // namespace tenter
