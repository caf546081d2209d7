#include "store/checksum.h"

#include <xxhash.h>

#include "store/encoding.h"

namespace keelson {

uint64_t checksum(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

void seal(std::string& bytes) { store::put_fixed(bytes, checksum(bytes)); }

std::optional<std::string_view> unseal(std::string_view sealed) {
  if (sealed.size() < sizeof(uint64_t)) return std::nullopt;
  store::Decoder decoder(sealed);
  const std::string_view bytes = decoder.bytes(sealed.size() - sizeof(uint64_t));
  if (decoder.fixed<uint64_t>() != checksum(bytes)) return std::nullopt;
  return bytes;
}

}  // namespace keelson
