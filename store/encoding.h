// store/encoding.h: the integers and strings that the store's files are made of.
#pragma once
#include <cstdint>
#include <string>
#include <string_view>

namespace keelson::store {

// Big-endian, so that numbers sort as their bytes do.
template <typename Unsigned>
void put_fixed(std::string& out, Unsigned value) {
  char bytes[sizeof value];
  for (size_t i = sizeof value; i-- > 0; value >>= 8U) bytes[i] = static_cast<char>(value);
  out.append(bytes, sizeof bytes);
}

// LEB128. A negative number takes ten bytes.
inline void put_varint(std::string& out, int64_t number) {
  auto value = static_cast<uint64_t>(number);
  for (; value >= 0x80; value >>= 7U) out.push_back(static_cast<char>(value | 0x80U));
  out.push_back(static_cast<char>(value));
}

inline void put_sized(std::string& out, std::string_view bytes) {
  put_varint(out, static_cast<int64_t>(bytes.size()));
  out.append(bytes);
}

// Reads what the functions above wrote. Past the end it yields zeros, and `ok` turns false.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  std::string_view bytes(size_t size) {
    ok_ = ok_ && size <= rest_.size();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <typename Unsigned>
  Unsigned fixed() {
    Unsigned value = 0;
    for (const char byte : bytes(sizeof value)) {
      value = static_cast<Unsigned>(value << 8U) | static_cast<uint8_t>(byte);
    }
    return value;
  }

  int64_t varint() {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return static_cast<int64_t>(value);
    }
    ok_ = false;
    return 0;
  }

  std::string_view sized() { return bytes(static_cast<size_t>(varint())); }
  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] bool ok() const { return ok_; }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace keelson::store
