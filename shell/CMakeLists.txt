tenter_layer(shell USES io
  PRECOMPILE expansion/scope.hpp programs/behaviour.hpp
  SOURCES
  analysis/analysis.cpp
  analysis/builtins.cpp
  analysis/locator.cpp
  analysis/simple_commands.cpp
  analysis/walker.cpp
  expansion/expansion.cpp
  expansion/scope.cpp
  expansion/word_builder.cpp
  programs/behaviour.cpp
  programs/code_tokens.cpp
  programs/consoles.cpp
  programs/file_uses.cpp
  programs/find.cpp
  programs/git.cpp
  programs/interpreters.cpp
  programs/one_liners.cpp
  programs/outputs.cpp
  programs/read_only.cpp
  programs/transfers.cpp
  programs/wrappers.cpp
  queries/command_pattern.cpp
  queries/git.cpp
  queries/packages.cpp
  syntax/prepared_text.cpp
  syntax/syntax.cpp
  words/arguments.cpp
  words/paths.cpp
  words/secrets.cpp
  words/word.cpp)

target_link_libraries(tenter_shell PRIVATE PkgConfig::TenterRe2 tenter_bash_grammar)
