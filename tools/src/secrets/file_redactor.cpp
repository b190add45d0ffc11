#include <algorithm>
#include <atomic>
#include <map>
#include <set>
#include <unordered_set>

#include <boost/algorithm/string/predicate.hpp>
#include <re2/re2.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/shell/secrets.hpp>
#include <tenter/shell/word.hpp>
#include <tenter/tools/file_redaction.hpp>
#include <tenter/tools/git.hpp>
#include <tenter/tools/redaction.hpp>

#include "core/redaction_marker.hpp"
#include "log/log.hpp"
#include "posix/regular_file.hpp"
#include "text/digest.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

/// Anything shorter would match ordinary text.
constexpr std::size_t min_text_bytes = 8;
constexpr std::size_t max_file_bytes = std::size_t{1} << 20U;
constexpr std::size_t max_read_bytes = std::size_t{8} << 20U;
constexpr std::size_t max_files = 2'000;
constexpr std::size_t max_words = 100;
constexpr std::size_t max_encoded_bytes = 256;
constexpr std::size_t max_header_bytes = 1024;

bool has(std::string_view text, const RE2& pattern) {
  return RE2::PartialMatch({text.data(), text.size()}, pattern);
}

/// A line of `NAME=value`, JSON, YAML or TOML. Any other is all value.
struct Setting {
  std::string name;
  std::string value;

  explicit Setting(std::string_view line) {
    static const RE2 form{
        R"re((?:#\s*)?(?:export\s+|//[^\s=]*:)?["']?([\w.-]+)["']?\s*[=:]\s*(?:"([^"]*)"?|'([^']*)'?|(.*?))(?:,|\s+#.*)?)re",
        RE2::Latin1};
    std::array<std::string, 3> forms;
    if (RE2::FullMatch({line.data(), line.size()}, form, &name, forms.data(), &forms[1], &forms[2]))
      value = forms[0] + forms[1] + forms[2];
    // Base64 can end in an equals sign.
    if (value.find_first_not_of('=') == std::string::npos)
      value = shell::holds(line, ' ') ? "" : line;
    if (value == line && line.size() < 3 * min_text_bytes) value.clear();
  }

  [[nodiscard]] bool is_named_as_secret() const {
    static const RE2 secret{"(?i)secret|token|key|pass|pwd|credential|salt|private|webhook|dsn"};
    static const RE2 harmless{
        "(?i)public|max|(path|file|dir|name|type|ttl|expir.*|header|tokens|limit|size|length|"
        "timeout|ms|seconds|rounds|port)$"};
    return has(name, secret) && !has(name, harmless);
  }

  /// Its name leaves no doubt, as `partition_key` would, and it does not refer to another value.
  [[nodiscard]] bool is_credential() const {
    static const RE2 credential{
        "(?i)(secret|token|password|passwd|_pass|_auth|authident|"
        "(api|secret|access|private|license|master)_?key)$"};
    static const RE2 reference{R"(^(\$[{(A-Z_]|(true|false|null)$))"};
    return (is_secret_variable(name) || has(name, credential)) && is_named_as_secret() &&
           !has(value, reference);
  }

  /// A password of letters alone, and not one that every second tutorial has.
  [[nodiscard]] bool is_plain_password() const {
    static const RE2 form{"^([a-z]{6,11}|[A-Za-z]{6,7})$"};
    static const RE2 stock{
        "(?i)pass|secret|token|key$|change|replace|example|sample|dummy|placehold|^(dev|test|local|"
        "admin|root|your|my|not|insecure|unsafe|unused|default|required|optional|disabled|enabled|"
        "undefined|string|bearer|production|staging|docker|postgres|mariadb|mongo|redis|rabbit|"
        "minio|elastic|keycloak|grafana|airflow|wordpress|laravel|homestead|django|ollama)"};
    return has(value, form) && !has(value, stock) && is_credential();
  }

  /// Such a value turns up in ordinary text only as part of a longer word or number.
  [[nodiscard]] bool is_short_password() const {
    static const RE2 form{R"(^([^/.~$].{5,6}|\d{8,20})$)"};
    static const RE2 word{R"(^[A-Za-z]*$|^\d+\.[\d.]*$)"};
    return has(value, form) && !has(value, word) && is_named_as_secret();
  }

  /// Not a word such as `postgres`, a number, a path or an address, which turn up everywhere.
  [[nodiscard]] bool looks_secret() const {
    static const RE2 common{R"(^([a-z]{0,11}|[\d.]*|[/.~$].*)$)"};
    static const RE2 random{R"(^[\w+/=!@#%^&*-]{12,}$)"};
    static const RE2 mixed{R"(\d.*[A-Za-z]|[A-Za-z].*\d)"};
    static const RE2 plain_name{"(?i)model|host|region|version|name|public|bucket|image|user|zone"};
    // Base64 can start with a slash, and a hash with a dollar sign.
    static const RE2 scrambled{R"(^[/.~$](.*([a-z\d+][A-Z]|\d[a-z])){3}[^.]*$)"};
    if (has(value, common)) return has(value, scrambled) && is_credential();
    return is_named_as_secret() ||
           (has(value, random) && has(value, mixed) && !has(name, plain_name));
  }
};

/// Collects the passwords that are plain words. One that also names the project, a user or a
/// database is left out, since the code is full of it.
class PlainPasswords {
 public:
  explicit PlainPasswords(const fs::path& workspace) : ordinary_{workspace.filename()} {}

  void note(const Setting& setting) {
    if (setting.is_plain_password()) {
      if (words_.size() < max_words) words_.insert(setting.value);
    } else if (ordinary_.size() < max_ordinary_bytes && !setting.is_named_as_secret() &&
               !shell::holds(setting.value, '@')) {
      ordinary_.append(" ").append(setting.value);
    }
  }

  std::set<std::string> take() {
    std::erase_if(words_,
                  [&](const std::string& word) { return boost::icontains(ordinary_, word); });
    return std::move(words_);
  }

 private:
  static constexpr std::size_t max_ordinary_bytes = 16'384;

  std::set<std::string> words_;
  std::string ordinary_;
};

std::string without_colours(std::string_view text) {
  static const RE2 colour{R"(\x1b(?:\[[\d;:]*[mK]|\(B))", RE2::Latin1};
  std::string plain{text};
  if (shell::holds(text, '\x1b')) RE2::GlobalReplace(&plain, colour, "");
  return plain;
}

/// Goes through the diff of one file.
class DiffReader {
 public:
  /// Where the file's own text starts in the next line; `npos` if it has none.
  std::size_t content_in(std::string_view line) {
    static const RE2 counts{R"(^@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@)"};
    if (line.starts_with("@@")) {
      std::array<std::string, 2> given{"0", "0"};
      RE2::PartialMatch({line.data(), line.size()}, counts, given.data(), &given[1]);
      old_lines_ = given[0].empty() ? 1 : std::stoi(given[0]);
      new_lines_ = given[1].empty() ? 1 : std::stoi(given[1]);
      // A hunk's header ends in a line of the file.
      return std::min(line.find("@ ", line.find(" @")), line.size() - 2) + 2;
    }
    if (line.starts_with("\\ ")) return std::string_view::npos;
    const bool was_in_hunk = is_in_hunk();
    old_lines_ -= line.starts_with('+') || line.starts_with("{+") ? 0 : 1;
    new_lines_ -= line.starts_with('-') || shell::fits(trimmed(line), "[-*-]") ? 0 : 1;
    if (line.empty()) return std::string_view::npos;
    if (!was_in_hunk && shell::one_of(line, "--- *|+++ *")) return std::string_view::npos;
    if (shell::holds("+- ", line.front())) return 1;
    // A diff by words has no column for the sign.
    return was_in_hunk ? 0 : std::string_view::npos;
  }

  [[nodiscard]] bool is_in_hunk() const { return old_lines_ > 0 || new_lines_ > 0; }

 private:
  int old_lines_ = 0;
  int new_lines_ = 0;
};

/// Once for each process, since every command meets the same limit.
void warn_of_unread(const fs::path& file) {
  static std::atomic_flag has_warned;
  if (has_warned.test_and_set()) return;
  log_warning(
      "there are too many or too large secret or denied files, from {} on, so a command that "
      "prints their content may not be redacted; move those that the work does not need",
      printable_line(file.native()));
}

/// Files like `.env` come first, so that no heap of test keys or states crowds them out.
std::vector<fs::path> files_in(std::span<const fs::path> paths) {
  std::vector<fs::path> files;
  for (const fs::path& path : paths) {
    std::error_code error;
    if (!is_directory(path, error)) files.push_back(path);
    for (fs::recursive_directory_iterator at{path, error}, end;
         !error && at != end && files.size() <= max_files; at.increment(error))
      files.push_back(*at);
  }
  std::ranges::partition(files, [](const fs::path& file) {
    return shell::one_of(shell::base_name(file.native()), ".*|*.env|config");
  });
  if (files.size() > max_files) warn_of_unread(files[max_files]);
  files.resize(std::min(files.size(), max_files));
  return files;
}

}  // namespace

class FileRedactor::Knowledge {
 public:
  Knowledge(Part part, std::span<const std::string> lines) : part_{part} {
    for (const std::string& given : lines) {
      const std::string_view line = trimmed(without_bom(given));
      learn(line, Setting{line});
    }
  }

  Knowledge(Part part, std::span<const fs::path> paths, FilePicker picks, fs::path workspace,
            std::shared_ptr<const Knowledge> older)
      : part_{part},
        picks_{std::move(picks)},
        workspace_{std::move(workspace)},
        tree_{working_tree_of(workspace_)},
        older_{std::move(older)} {
    std::size_t room = max_read_bytes;
    PlainPasswords passwords{workspace_};
    for (const fs::path& file : files_in(paths)) {
      // Any other is mostly ordinary settings, which the model has to read and edit.
      const bool is_all_secret = part_ == Part::every_line || picks_(file, workspace_);
      if (is_all_secret) names_.insert({file, file.lexically_relative(workspace_)});
      std::error_code gone;
      const std::size_t limit = std::min(room, max_file_bytes);
      const std::string text = decode_utf16(read_regular_file(canonical(file, gone), limit));
      if (shell::holds(text, '\0')) continue;
      if (text.size() >= limit) warn_of_unread(file);
      room -= std::min(room, text.size());
      for (const std::string_view given : lines_of(without_bom(text))) {
        const std::string_view line = trimmed(given);
        const Setting setting{line};
        passwords.note(setting);
        is_all_secret || setting.is_credential() ? learn(line, setting) : learn_url(setting.value);
      }
    }
    words_.merge(passwords.take());
  }

  [[nodiscard]] std::string redact(std::string_view text) const {
    std::string kept;
    DiffReader diff;
    for (bool is_picked = false; !text.empty();) {
      const std::string_view given = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
      text.remove_prefix(given.size());
      const std::string line = without_colours(given);
      if (line.starts_with("diff --")) {
        is_picked = is_diff_of_picked(trimmed(line));
        diff = {};
      }
      if (line.starts_with("commit ") && !diff.is_in_hunk()) is_picked = false;
      std::size_t start = is_picked ? diff.content_in(line) : std::string_view::npos;
      if (start == std::string_view::npos) start = content_after_name(line);
      kept += start == std::string_view::npos ? std::string{given} : without_content(line, start);
    }
    kept = without_known_texts(kept);
    remove_words(kept);
    if (older_) older_->remove_words(kept);
    remove_cut_values(kept);
    if (older_) older_->remove_cut_values(kept);
    return kept;
  }

 private:
  void learn(std::string_view line, const Setting& setting) {
    if (line.starts_with("-----")) return;
    if (part_ == Part::every_line) add(line, 0);
    if (setting.looks_secret()) {
      add(setting.value, 0);
      if (setting.is_named_as_secret()) add_base64_of(setting.value);
    }
    if (setting.is_short_password() && words_.size() < max_words) words_.insert(setting.value);
    // Even a plain word is a password where it stands beside its name.
    if (const auto start = line.rfind(setting.value);
        setting.is_named_as_secret() && !setting.value.empty() && start > 0)
      add(line.substr(0, start + setting.value.size()), start);
    learn_url(setting.value);
  }

  void learn_url(const std::string& value) {
    static const RE2 in_url{R"((://[^/:@\s]*:)([^@\s]+)@)"};
    std::string user;
    Setting password{"password=?"};
    if (!RE2::PartialMatch(value, in_url, &user, &password.value)) return;
    add(user + password.value, user.size());
    if (!password.looks_secret()) return;
    add(password.value, 0);
    add_base64_of(password.value);
  }

  /// As in a `Basic` header, where it may start at any of the three bytes of a group. The digits
  /// at its ends also depend on its neighbours.
  void add_base64_of(const std::string& value) {
    if (value.size() < min_text_bytes || value.size() > max_encoded_bytes) return;
    for (std::size_t before = 0; before < 3; ++before) {
      const std::size_t first = (4 * before + 2) / 3;
      const std::size_t end = 4 * (before + value.size()) / 3;
      add(base64(std::string(before, ' ') + value).substr(first, end - first), 0);
    }
  }

  /// The first `kept` bytes stay.
  void add(std::string_view text, std::size_t kept) {
    if (text.size() < min_text_bytes) return;
    const std::string_view stored = texts_.emplace(text, kept).first->first;
    starts_.insert(stored.substr(0, min_text_bytes));
  }

  [[nodiscard]] bool is_diff_of_picked(std::string_view header) const {
    // The names may have a prefix such as `a/`, or none.
    static const RE2 start{"^diff --(git|cc|combined) "};
    std::string names{header};
    if (!picks_ || !RE2::Replace(&names, start, "")) return false;
    std::erase(names, '"');
    const auto is_picked = [&](std::string_view name) {
      const std::string_view bare = name.size() > 2 && name[1] == '/' ? name.substr(2) : name;
      return std::ranges::any_of(std::array{name, bare}, [&](std::string_view path) {
        return picks_(workspace_ / path, workspace_) || picks_(tree_ / path, workspace_);
      });
    };
    const std::string_view both = std::string_view{names}.substr(0, max_header_bytes);
    for (std::size_t gap = both.find(' '); gap != std::string_view::npos;
         gap = both.find(' ', gap + 1)) {
      if (is_picked(both.substr(0, gap)) || is_picked(both.substr(gap + 1))) return true;
    }
    return is_picked(both);
  }

  /// As `grep` and `git grep` print it: `FILE:TEXT`, perhaps with a commit and a line's number.
  [[nodiscard]] std::size_t content_after_name(std::string_view line) const {
    std::string_view rest = line;
    for (int field = 0; field < 2 && shell::holds(rest, ':'); ++field) {
      const std::string_view name = take_field(rest, ":");
      if (!names_.contains(name.substr(name.starts_with("./") ? 2 : 0))) continue;
      const std::size_t digits = rest.find_first_not_of("0123456789");
      // A count, or a program's complaint.
      if (trimmed(rest.substr(std::min(digits, rest.size()))).empty() || rest.starts_with(' '))
        break;
      return line.size() - rest.size() + (rest[digits] == ':' ? digits + 1 : 0);
    }
    return std::string_view::npos;
  }

  [[nodiscard]] std::string without_content(std::string_view line, std::size_t start) const {
    const std::string_view content = trimmed(line.substr(start));
    if (content.empty()) return std::string{line};
    if (part_ == Part::secret_values) {
      const Setting setting{content};
      if (setting.value.empty()) return std::string{line};
      start = line.rfind(setting.value);
    }
    return std::string{line.substr(0, start)} + marker_ + (line.ends_with('\n') ? "\n" : "");
  }

  /// The longest that `text` starts with; null if there is none.
  [[nodiscard]] const std::pair<const std::string, std::size_t>* known_at(
      std::string_view text) const {
    if (!starts_.contains(text.substr(0, min_text_bytes))) return nullptr;
    for (auto after = texts_.upper_bound(text); after != texts_.begin();
         after = texts_.upper_bound(text)) {
      const auto& known = *std::prev(after);
      if (text.starts_with(known.first)) return &known;
      text = {text.begin(), std::ranges::mismatch(text, known.first).in1};
    }
    return nullptr;
  }

  [[nodiscard]] std::string without_known_texts(std::string_view text) const {
    if (texts_.empty() && (!older_ || older_->texts_.empty())) return std::string{text};
    std::string kept;
    while (!text.empty()) {
      const auto* known = known_at(text);
      const auto* old = older_ ? older_->known_at(text) : nullptr;
      if (old && (!known || old->first.size() > known->first.size())) known = old;
      kept += text.substr(0, known ? known->second : 1);
      if (known) kept += marker_;
      text.remove_prefix(known ? known->first.size() : 1);
    }
    return kept;
  }

  void remove_words(std::string& text) const {
    const auto is_letter_at = [&](std::size_t at) {
      return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
    };
    for (const std::string& word : words_) {
      std::string kept;
      std::size_t done = 0;
      for (auto at = text.find(word); at != std::string::npos;
           at = text.find(word, at + word.size())) {
        // A colour's code ends in a letter.
        const bool starts_word = !is_letter_at(at - 1) || text[at - 1] == 'm';
        if (!starts_word || is_letter_at(at + word.size())) continue;
        kept.append(text, done, at - done) += marker_;
        done = at + word.size();
      }
      text.replace(0, done, kept);
    }
  }

  void remove_cut_values(std::string& text) const {
    if (part_ != Part::secret_values || text.find(cut_mark) == std::string::npos) return;
    std::vector<std::string_view> values{words_.begin(), words_.end()};
    for (const auto& [known, kept] : texts_) values.push_back(std::string_view{known}.substr(kept));
    text = with_markers_at_cuts(values, text, marker_);
  }

  Part part_;
  std::string marker_ = redaction_marker(part_ == Part::every_line ? "denied-file" : "secret-file");
  FilePicker picks_;
  fs::path workspace_;
  fs::path tree_;
  std::shared_ptr<const Knowledge> older_;
  std::set<std::string, std::less<>> names_;
  std::map<std::string, std::size_t, std::less<>> texts_;
  std::unordered_set<std::string_view> starts_;
  /// These count only where they stand alone.
  std::set<std::string> words_;
};

FileRedactor::FileRedactor(Part part, std::span<const fs::path> files, FilePicker picks,
                           fs::path workspace, const FileRedactor& older)
    : knowledge_{std::make_shared<const Knowledge>(part, files, std::move(picks),
                                                   std::move(workspace), older.knowledge_)} {}

FileRedactor::FileRedactor(Part part, std::span<const std::string> lines)
    : knowledge_{std::make_shared<const Knowledge>(part, lines)} {}

std::string FileRedactor::redact(std::string_view text) const {
  std::string coloured = knowledge_->redact(text);
  if (!shell::holds(text, '\x1b')) return coloured;
  // A program that highlights a match can put colour codes inside a value.
  const std::string plain = without_colours(text);
  std::string redacted = knowledge_->redact(plain);
  if (redacted == plain || redacted == without_colours(coloured)) return coloured;
  return redacted;
}

}  // namespace tenter
