#pragma once

#include <set>

#include <tenter/shell/analysis.hpp>
#include <tenter/shell/paths.hpp>

#include "analysis/locator.hpp"
#include "expansion/expansion.hpp"
#include "programs/behaviour.hpp"

namespace tenter::shell {

/// Follows shell code as bash would run it, and writes down each command instead of running it.
/// Every step takes what stdin would hold, and gives what would go to stdout.
class Walker final : private ExpansionHost {
 public:
  Walker(const Surroundings& surroundings, Analysis& analysis);

  void walk_all(std::string_view code);

 private:
  using Nodes = std::vector<const Node*>;

  struct Streams {
    Word input;
    bool output_taken = false;
    /// Words after a redirect's target, which the grammar counts as part of it.
    Words arguments;
    std::vector<FileUse> files;
  };

  // Control flow: walker.cpp
  Word code(const Word& text, const Word& input, bool may_be_no_code = false);
  Word statement(const Node& node, const Word& input, const Nodes& redirects = {});
  Word compound(const Node& node, const Word& input);
  Word sequence(std::span<const Node* const> nodes, const Word& input);
  Word subshell(const Node& node, const Word& input);
  Word right_side(std::string_view operation, const Node& node, const Nodes& redirects);
  Word pipeline(const Node& node, Word input, const Nodes& redirects);
  Word redirected(const Node& node, const Word& input, const Nodes& outer);
  Word branches(const Node& node, const Word& input);
  Word for_loop(const Node& node, const Word& input);
  Word while_loop(const Node& node, const Word& input);
  void run_traps();

  // Simple commands: simple_commands.cpp
  Word simple_command(const Node& node, const Word& input, Nodes redirects);
  Word assignment(const Node& node);
  void assign(const Node& node);
  void test(const Node& node);
  void collect_operands(const Node& node, Words& operands);
  Streams redirect(const Nodes& redirects, const Word& input);
  void redirect_to_file(const Node& node, Streams& streams);
  Word body_of(const Document& document);
  Word run(Words words, Streams streams, bool implied);
  Word call(const Function& function, const Command& command);
  Word launch(Launch launch, int parent);
  void add_file(FileUse use, std::string_view directory);
  [[nodiscard]] bool will_be_folder(const std::string& path) const;
  Words words_of(std::span<const Node* const> nodes, Expansion kind = Expansion::arguments);

  Scope& scope() override { return scope_; }
  Word substitute(const Node& substitution) override;
  Word substitute(std::string code) override;
  void note_unset(std::string_view variable) override { unset_.emplace_back(variable); }
  void doubt() override { analysis_.complete = false; }
  void misread() override;
  void spend(std::size_t bytes) override;

  void spend_on_lookup(std::string_view directory, std::string_view path);
  Scope copy_of_scope();
  void append(Word& output, const Word& more);

  const Surroundings& surroundings_;
  Analysis& analysis_;
  Locator locator_;
  /// Functions refer to theirs, so none goes before the end.
  std::deque<Script> scripts_;
  const Script* script_ = nullptr;
  Scope scope_;
  /// The scope after the first command of this statement's `&&` list, the only one sure to run.
  std::optional<Scope> certain_;
  /// What the commands that are being written down stand under.
  int parent_ = no_command;
  bool implied_ = false;
  std::vector<std::string> unset_;
  /// The paths that earlier commands create.
  std::set<std::string> made_;
  std::size_t spent_ = 0;
  int depth_ = 0;
  int commands_deep_ = 0;
};

}  // namespace tenter::shell
