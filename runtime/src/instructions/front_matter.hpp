#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenter {

/// The YAML between two `---` lines at the top of a Markdown file. People write it loosely, so each
/// top-level entry is parsed alone, and only if it is wanted. Throws `std::runtime_error`, naming
/// the cause and the remedy.
class FrontMatter {
 public:
  /// `document` has LF line ends, and outlives this.
  explicit FrontMatter(std::string_view document);

  /// The value of `key`, which is in lower case, on one line; empty if it is absent.
  [[nodiscard]] std::string text(const std::string& key) const;
  /// The same, but unquoted text stays as it is written, also with a `:` or a `#` in it.
  [[nodiscard]] std::string sentence(const std::string& key) const;

  /// All that follows its colon, unparsed.
  [[nodiscard]] std::string_view written(const std::string& key) const;

  /// The items of a list, or of a text with commas between them. They need no quotes.
  [[nodiscard]] std::vector<std::string> patterns(const std::string& key) const;

  /// What follows it.
  [[nodiscard]] std::string_view body() const { return body_; }

 private:
  /// All that follows each key's colon.
  std::map<std::string, std::string> values_;
  std::string_view body_;
};

}  // namespace tenter
