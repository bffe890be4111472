package wire

import (
	"encoding/binary"
	"io"
	"slices"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	protobuf "google.golang.org/protobuf/proto"
)

// UsualFrame is the data in each frame that an agent sends, unless its bandwidth is capped.
const UsualFrame = 256 << 10

// Codec returns gRPC's own codec, but for frames. That one takes a whole MiB to send each, and a new buffer to read it.
func Codec() encoding.CodecV2 { return frameCodec{encoding.GetCodecV2(proto.Name)} }

type frameCodec struct{ encoding.CodecV2 }

var frameBuffers = mem.NewTieredBufferPool(UsualFrame + 4<<10)

func (c frameCodec) Marshal(message any) (mem.BufferSlice, error) {
	frame, isFrame := message.(*Frame)
	const small = 16 << 10 // gRPC has buffers that fit these
	if !isFrame || len(frame.GetData()) <= small {
		return c.CodecV2.Marshal(message)
	}
	buffer := frameBuffers.Get(protobuf.Size(frame))
	_, err := protobuf.MarshalOptions{UseCachedSize: true}.MarshalAppend((*buffer)[:0], frame)
	return mem.BufferSlice{mem.NewBuffer(buffer, frameBuffers)}, err
}

// Unmarshal reads a Frame's data into the room that the Frame has.
func (c frameCodec) Unmarshal(message mem.BufferSlice, into any) error {
	const dataField = 3
	frame, isFrame := into.(*Frame)
	if !isFrame {
		return c.CodecV2.Unmarshal(message, into)
	}
	r := message.Reader()
	defer r.Close()
	data, others := frame.GetData()[:0], []byte(nil)
	for r.Remaining() > 0 {
		tag, tagErr := binary.ReadUvarint(r)
		number, err := binary.ReadUvarint(r)
		field, kind := protowire.DecodeTag(tag)
		if tagErr != nil || err != nil || kind != protowire.VarintType && (kind != protowire.BytesType || number > uint64(r.Remaining())) {
			return c.CodecV2.Unmarshal(message, into)
		}
		to := &data
		if field != dataField {
			others, to = binary.AppendUvarint(binary.AppendUvarint(others, tag), number), &others
		}
		if start := len(*to); kind == protowire.BytesType {
			*to = slices.Grow(*to, int(number))[:start+int(number)]
			_, _ = io.ReadFull(r, (*to)[start:]) // that much remains
		}
	}
	err := c.CodecV2.Unmarshal(mem.BufferSlice{mem.SliceBuffer(others)}, frame)
	frame.Data = data
	return err
}
