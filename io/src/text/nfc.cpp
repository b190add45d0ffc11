#include <cstdlib>
#include <memory>

#include <utf8proc.h>

#include <tenter/io/text.hpp>

#include "text/utf8.hpp"

namespace tenter {

std::string to_nfc(std::string text) {
  if (is_ascii(text)) return text;
  utf8proc_uint8_t* composed = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                   &composed, static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner{composed, std::free};
  if (size >= 0) text.assign(composed, composed + size);
  return text;
}

}  // namespace tenter
