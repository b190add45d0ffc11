#include <tenter/io/strings.hpp>

#include "program/exit_code.hpp"
#include "terminal/keyboard.hpp"
#include "terminal/line_reader.hpp"

namespace tenter::app {
namespace {

class PlainReader final : public LineReader {
 public:
  explicit PlainReader(CommandLoop& loop) : keyboard_{loop} {}

  std::optional<std::string> read() override {
    std::string line;
    auto byte = keyboard_.next_byte();
    if (!byte) return std::nullopt;
    for (; byte && byte != '\n'; byte = keyboard_.next_byte()) {
      line += *byte;
      if (line.size() > max_prompt_bytes)
        throw UsageError{"a line is over 16 MiB; put it in a file, and name that"};
    }
    return std::string{without_bom(line)};
  }

 private:
  Keyboard keyboard_;
};

}  // namespace

std::unique_ptr<LineReader> plain_reader(CommandLoop& loop) {
  return std::make_unique<PlainReader>(loop);
}

}  // namespace tenter::app
