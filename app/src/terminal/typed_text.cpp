#include "terminal/typed_text.hpp"

#include "text/slices.hpp"

namespace tenter::app {
namespace {

constexpr char escape = '\x1b';
constexpr char control_d = '\x04';
constexpr char control_u = '\x15';
constexpr char backspace = '\x7f';

}  // namespace

void TypedText::add(std::string_view keys) {
  for (const char key : keys) {
    if (key == escape) {
      sequence_ = key;
    } else if (!sequence_.empty()) {
      add_to_sequence(key);
    } else {
      add_key(key);
    }
  }
}

void TypedText::add_to_sequence(char key) {
  sequence_ += key;
  const bool goes_on = sequence_.size() == 2 ? key == '[' || key == 'O' : key >= ' ' && key < '@';
  if (goes_on) return;
  if (sequence_ == "\x1b[200~") is_pasting_ = true;
  if (sequence_ == "\x1b[201~") is_pasting_ = false;
  sequence_.clear();
}

void TypedText::add_key(char key) {
  if (key == backspace || key == '\b') {
    std::size_t size = text_.size();
    while (size > 0 && text_[size - 1] != '\n') {
      if (!continues_character(text_[--size])) break;
    }
    text_.resize(size);
  } else if (key == control_u) {
    text_.resize(text_.rfind('\n') + 1);
  } else if (key == '\r' || key == '\n' || key == control_d) {
    text_ += is_pasting_ ? ' ' : '\n';
  } else if (key == '\t') {
    text_ += ' ';
  } else if (static_cast<unsigned char>(key) >= ' ') {
    text_ += key;
  }
}

}  // namespace tenter::app
