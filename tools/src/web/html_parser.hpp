#pragma once

#include <string_view>

namespace tenter {

/// An opening tag, valid during `HtmlReader::on_open`. Names are in lower case.
class HtmlTag {
 public:
  HtmlTag(std::string_view its_name, const char* const* attributes)
      : name{its_name}, attributes_{attributes} {}

  [[nodiscard]] bool has(std::string_view attribute) const { return find(attribute) != nullptr; }
  /// Empty if it is absent.
  [[nodiscard]] std::string_view operator[](std::string_view attribute) const;

  std::string_view name;

 private:
  [[nodiscard]] const char* const* find(std::string_view attribute) const;

  /// Names and values in turn, up to a null name.
  const char* const* attributes_;
};

/// Receives a document, with the tags that HTML lets an author leave out, and without the text of
/// scripts and styles.
class HtmlReader {
 public:
  virtual void on_open(const HtmlTag& tag) = 0;
  virtual void on_close() = 0;
  virtual void on_text(std::string_view text) = 0;
  /// Is asked every few thousand bytes. Once true, the document ends there.
  [[nodiscard]] virtual bool satisfied() const = 0;

 protected:
  ~HtmlReader() = default;
};

/// Parses UTF-8 with libxml2, which loads nothing that a page refers to. Gives whether it came to
/// the end. Throws `std::runtime_error` if that library is missing. Blocks.
bool parse_html(std::string_view html, HtmlReader& reader);

}  // namespace tenter
