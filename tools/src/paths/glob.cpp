#include <algorithm>
#include <cctype>
#include <stdexcept>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <re2/re2.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>
#include <tenter/tools/glob.hpp>

namespace tenter {
namespace {

constexpr std::size_t max_pattern_bytes = 4096;
constexpr std::string_view any_folders = "(?:.*/)?";

bool consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// Turns the body of a pattern into a regular expression.
class Translator {
 public:
  Translator(std::string_view pattern, Glob::Brackets brackets)
      : rest_{pattern}, also_literal_{brackets == Glob::Brackets::also_literal} {}

  std::string translate() && {
    while (!rest_.empty()) {
      const char previous = std::exchange(previous_, rest_.front());
      if (previous == '/' && consume(rest_, "**/")) {
        out_ += any_folders;
        previous_ = '/';
      } else if (previous != '/' || !consume(rest_, "/")) {
        translate_one(previous);
      }
    }
    if (!open_groups_.empty()) throw std::invalid_argument{R"(close its "{", or write "\{")"};
    return std::move(out_);
  }

 private:
  void translate_one(char previous) {
    if (consume(rest_, "*")) {
      out_ += "[^/]*";
    } else if (consume(rest_, "?")) {
      out_ += "[^/]";
    } else if (consume(rest_, "[")) {
      also_literal_ ? translate_class_or_text() : translate_class();
    } else if (rest_.starts_with('{') && (!also_literal_ || closes_its_brace())) {
      open_groups_.push_back({rest_.begin(), previous});
      previous_ = previous;
      rest_.remove_prefix(1);
      out_ += "(?:";
    } else if (!open_groups_.empty() && consume(rest_, ",")) {
      out_ += '|';
      previous_ = open_groups_.back().previous;
      consume(rest_, " ");  // People type "{c, h}".
    } else if (!open_groups_.empty() && consume(rest_, "}")) {
      if (also_literal_ && open_groups_.size() == 1) add_text_since(open_groups_.back().start);
      out_ += ')';
      open_groups_.pop_back();
    } else {
      translate_literal();
    }
  }

  [[nodiscard]] bool closes_its_brace() const {
    int depth = 0;
    return std::ranges::any_of(rest_, [&](char c) {
      depth += static_cast<int>(c == '{') - static_cast<int>(c == '}');
      return depth == 0;
    });
  }

  /// As one more alternative.
  void add_text_since(const char* start) {
    out_ += '|' + RE2::QuoteMeta(std::string{start, rest_.begin()});
  }

  /// What is no valid class, such as `[my-id]` or a lone `[`, is only text.
  void translate_class_or_text() {
    Translator attempt{rest_, Glob::Brackets::syntax};
    bool is_class = false;
    try {
      attempt.translate_class();
      is_class = RE2{attempt.out_, RE2::Quiet}.ok();
    } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): it is text, then
    }
    if (!is_class) {
      out_ += R"(\[)";
      return;
    }
    const char* start = std::exchange(rest_, attempt.rest_).begin() - 1;
    out_ += "(?:" + attempt.out_;
    add_text_since(start);
    out_ += ')';
  }

  void translate_class() {
    out_ += consume(rest_, "!") || consume(rest_, "^") ? "[^/" : "[";
    do {
      if (rest_.empty()) throw std::invalid_argument{R"(close its "[", or write "\[")"};
      if (const auto end = rest_.find(":]"); rest_.starts_with("[:") && end != rest_.npos) {
        out_ += rest_.substr(0, end + 2);
        rest_.remove_prefix(end + 2);
      } else if (consume(rest_, "-")) {
        out_ += '-';
      } else {
        translate_literal();
      }
    } while (!consume(rest_, "]"));
    out_ += ']';
  }

  void translate_literal() {
    // Read as an escape, a Windows path would quietly match nothing.
    if (consume(rest_, "\\") && (rest_.empty() || rest_.front() == '.' ||
                                 std::ispunct(static_cast<unsigned char>(rest_.front())) == 0)) {
      if (!rest_.starts_with(' ')) throw std::invalid_argument{R"(separate folders with "/")"};
    }
    out_ += RE2::QuoteMeta(std::string{rest_.front()});
    rest_.remove_prefix(1);
  }

  std::string_view rest_;
  bool also_literal_;
  std::string out_;
  char previous_ = '/';
  /// A `{` that has not been closed yet. Each of its alternatives follows what stands before it.
  struct Group {
    const char* start;
    char previous;
  };
  std::vector<Group> open_groups_;
};

std::string to_expression(std::string_view pattern, Glob::Brackets brackets) {
  if (pattern.size() > max_pattern_bytes) throw std::invalid_argument{"keep it under 4096 bytes"};
  if (pattern.starts_with("~/") || fmt::format("/{}/", pattern).find("/../") != std::string::npos) {
    throw std::invalid_argument{R"(write it from the workspace's root, without "~" or "..")"};
  }
  const bool folders_only = pattern.ends_with('/');
  if (folders_only) pattern.remove_suffix(1);
  const bool anchored = pattern.find('/') != std::string_view::npos;
  if (!consume(pattern, "./")) consume(pattern, "/");
  if (pattern.empty() || pattern == ".") throw std::invalid_argument{R"(write "*" for all files)"};
  return fmt::format("(?s){}{}{}", anchored ? "" : any_folders,
                     Translator{pattern, brackets}.translate(), folders_only ? "/.*" : "(?:/.*)?");
}

}  // namespace

Glob::Glob(std::string_view pattern, Brackets brackets) {
  std::string_view body = trimmed(pattern);
  negated_ = consume(body, "!");
  text_ = to_nfc(std::string{body});
  try {
    expression_ = std::make_shared<const RE2>(to_expression(text_, brackets), RE2::Quiet);
    if (!expression_->ok()) throw std::invalid_argument{expression_->error()};
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument{
        fmt::format("\"{}\" is not a valid pattern: {}", preview(pattern), error.what())};
  }
}

bool Glob::matches(std::string_view file) const {
  return RE2::FullMatch(to_nfc(to_utf8(std::string{file})), *expression_);
}

bool Glob::matches(const std::filesystem::path& file, const std::filesystem::path& root) const {
  // People also paste a file's whole path.
  if (text_.starts_with('/') && text_.starts_with(to_nfc(root) + '/') &&
      matches(file.relative_path().native()))
    return true;
  const std::filesystem::path relative = file.lexically_relative(root);
  const bool outside = relative.empty() || *relative.begin() == "..";
  return matches((outside ? file : relative).native());
}

}  // namespace tenter
