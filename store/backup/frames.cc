#include "store/backup/frames.h"

#include "store/backup/bolt_format.h"
#include "store/checksum.h"

namespace keelson {
namespace {

constexpr uint64_t frame_read_bytes = uint64_t{1} << 20;

struct FrameHeader {
  uint64_t bytes;
  uint64_t checksum;
};

}  // namespace

void append_frame(std::string& frames, std::string_view message) {
  frames += bolt::bytes_of(FrameHeader{message.size(), checksum(message)});
  frames += message;
}

Result<std::optional<std::string_view>> FrameReader::next() {
  if (offset_ == end_) return std::nullopt;
  KEELSON_LET(start, peek(sizeof(FrameHeader)));
  const auto header = bolt::load<FrameHeader>(start);
  KEELSON_LET(frame, peek(sizeof(FrameHeader) + std::min(header.bytes, end_)));
  const std::string_view message = frame.substr(sizeof(FrameHeader));
  if (checksum(message) != header.checksum) {
    return fail(Code::corrupt, "the record at byte {} does not match its checksum", offset_);
  }
  offset_ += frame.size();
  return message;
}

Result<std::string_view> FrameReader::peek(uint64_t bytes) {
  const uint64_t last = std::min(end_, file_.size());
  if (offset_ + bytes > buffer_offset_ + buffer_.size() && offset_ + bytes <= last) {
    KEELSON_LET(read,
                file_.read(offset_, std::min(std::max(bytes, frame_read_bytes), last - offset_)));
    buffer_ = std::move(read);
    buffer_offset_ = offset_;
  }
  if (offset_ + bytes > buffer_offset_ + buffer_.size()) {
    return fail(Code::corrupt, "the record at byte {} runs past the end", offset_);
  }
  return std::string_view(buffer_).substr(offset_ - buffer_offset_, bytes);
}

}  // namespace keelson
