#pragma once

#include <memory>
#include <string>

#include <tenter/io/json.hpp>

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

  using Translation = void (*)(json::object& args);

  /// Some habits of models are mended in place if that makes them fit: null for an omitted
  /// argument, 5.0 for an integer, and what `translate` knows.
  [[nodiscard]] Finding check(json::object& args, Translation translate = nullptr) const;
  /// For a value of any type, as in `Finding`.
  [[nodiscard]] std::string problem_with(const json::value& value) const;

 private:
  struct Compiled;

  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace tenter
