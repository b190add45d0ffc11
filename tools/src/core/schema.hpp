#pragma once

#include <memory>
#include <string>

#include <tenter/io/json.hpp>

namespace valijson {
class Schema;
}  // namespace valijson

namespace tenter {

/// A compiled JSON Schema. This is where valijson is compiled.
class Schema {
 public:
  /// Throws `std::invalid_argument`.
  explicit Schema(const json::value& schema);
  /// For a schema from a tenant. Whatever it says, a check ends within about a second, which is
  /// too long for the loop.
  static Schema bounded(const json::value& schema);

  struct Finding {
    /// Lists what is wrong; empty if nothing is.
    std::string problem;
    bool mended = false;
  };

  /// Two habits of models are mended in place if that makes them fit: null for an omitted argument,
  /// and 5.0 for an integer.
  [[nodiscard]] Finding check(json::object& args) const;
  /// For a value of any type, as in `Finding`.
  [[nodiscard]] std::string problem_with(const json::value& value) const;

 private:
  std::shared_ptr<const valijson::Schema> compiled_;
};

}  // namespace tenter
