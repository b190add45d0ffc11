#include "instructions/front_matter.hpp"

#include <yaml-cpp/yaml.h>

#include <stdexcept>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <fmt/format.h>
#include <re2/re2.h>

#include <tenter/io/text.hpp>

#include "text/slices.hpp"

namespace tenter {
namespace {

std::string on_one_line(std::string_view text) {
  std::string line;
  while (!text.empty()) {
    const std::string_view part = trimmed(take_field(text, "\n"));
    if (!part.empty() && !line.empty()) line += ' ';
    line += part;
  }
  return line;
}

}  // namespace

FrontMatter::FrontMatter(std::string_view document) : body_{document} {
  if (trimmed(take_field(body_, "\n")) != "---") {
    throw std::runtime_error{
        "it has no front matter; start it with name and description between two --- lines"};
  }
  std::string* value = nullptr;
  while (!body_.empty()) {
    std::string_view line = take_field(body_, "\n");
    if (line.starts_with("---") && trimmed(line) == "---") return;
    if (line.starts_with('#')) continue;
    const bool is_indented = line.starts_with(' ') || line.starts_with('\t');
    if ((!value || !is_indented) && line.find(':') != std::string_view::npos) {
      std::string key{trimmed(take_field(line, ":"))};
      boost::trim_if(key, boost::is_any_of("\"'"));
      value = &(values_[boost::to_lower_copy(key)] = line);
    } else if (value) {
      *value += fmt::format("\n {}", line);
    }
  }
  throw std::runtime_error{"its front matter does not end; close it with a --- line"};
}

std::string FrontMatter::text(const std::string& key) const {
  const auto value = values_.find(key);
  if (value == values_.end()) return {};
  try {
    const YAML::Node node = YAML::Load("key: " + value->second)["key"];
    // yaml-cpp gives the escapes \_ and \N as one byte each.
    return node.IsNull() ? "" : on_one_line(to_utf8(node.as<std::string>()));
  } catch (const YAML::Exception&) {
    throw std::runtime_error{
        fmt::format("its {} is not valid YAML text; put the whole value in quotes", key)};
  }
}

std::string FrontMatter::sentence(const std::string& key) const {
  const auto value = values_.find(key);
  if (value == values_.end()) return {};
  // As in `[Draft] Use when…` and `"Release" notes`, where YAML would end the value early.
  static const RE2 goes_on{R"((?s)(\[[^\]]*\]|"[^"\\]*") +[^\s#].*)"};
  const std::string raw{written(key)};
  const bool is_plain = raw.find_first_of("\"'|>[{#") != 0 || RE2::FullMatch(raw, goes_on);
  return is_plain ? on_one_line(value->second) : text(key);
}

std::string_view FrontMatter::written(const std::string& key) const {
  const auto value = values_.find(key);
  return value == values_.end() ? std::string_view{} : trimmed(value->second);
}

std::vector<std::string> FrontMatter::patterns(const std::string& key) const {
  const auto value = values_.find(key);
  if (value == values_.end()) return {};
  // Not as YAML, which takes an unquoted `*.ts` for an alias.
  static const RE2 comment_or_dash{R"((?m)\s#.*|^\s*-\s)"};
  static const RE2 item{R"re(((?:\{[^}\n]*\}|[^,\n"'])+))re"};
  std::string raw = value->second;
  RE2::GlobalReplace(&raw, comment_or_dash, "\n");
  std::string_view list = trimmed(raw);
  if (list.starts_with('[') && list.ends_with(']')) list = list.substr(1, list.size() - 2);
  std::vector<std::string> items;
  re2::StringPiece rest{list.data(), list.size()};
  for (std::string found; RE2::FindAndConsume(&rest, item, &found);) {
    if (!trimmed(found).empty()) items.emplace_back(trimmed(found));
  }
  return items;
}

}  // namespace tenter
