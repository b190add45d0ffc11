#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>

struct history;

namespace tenter::app {

/// The lines that were typed in interactive sessions, in a file of the state folder. Its functions
/// block.
class PromptHistory {
 public:
  explicit PromptHistory(const std::filesystem::path& state_folder);

  /// For libedit.
  [[nodiscard]] struct history* list() const { return list_.get(); }

  void add(const std::string& line);
  /// Notes that the line belongs to a session, so that it goes when that does.
  void assign(const std::string& line, const std::string& session) const;
  /// Removes the lines that were assigned to the session, and those that are paragraphs of its
  /// `prompts`. A line is assigned only once its run is over.
  void forget(const std::string& session, std::span<const std::string> prompts);

  static bool exists_in(const std::filesystem::path& state_folder);

 private:
  struct End {
    void operator()(struct history* list) const;
  };

  /// Again before each change, so that sessions side by side keep each other's lines.
  void load();
  [[nodiscard]] std::filesystem::path digests_of(const std::string& session) const;

  std::filesystem::path file_;
  std::unique_ptr<struct history, End> list_;
};

}  // namespace tenter::app
