#pragma once

#include <map>
#include <span>
#include <stdexcept>
#include <string>

namespace bench {

/// `--name value` pairs, over the defaults that name every flag.
class Flags {
 public:
  Flags(std::span<char*> words, std::map<std::string, std::string> defaults)
      : values_{std::move(defaults)} {
    for (; words.size() >= 2 && values_.contains(words[0]); words = words.subspan(2))
      values_[words[0]] = words[1];
    if (words.empty()) return;
    std::string usage = "each of these flags takes a value:";
    for (const auto& flag : values_) usage += " " + flag.first;
    throw std::invalid_argument{usage};
  }

  [[nodiscard]] const std::string& text(const std::string& name) const { return values_.at(name); }
  [[nodiscard]] int number(const std::string& name) const { return std::stoi(text(name)); }

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace bench
