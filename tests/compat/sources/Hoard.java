import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** Keeps the compiler and the collector busy, holds native buffers, and waits for its input. */
public class Hoard {
    public static void main(String[] arguments) throws Exception {
        List<ByteBuffer> buffers = new ArrayList<>();
        for (int i = 0; i < 1000; i++) {
            buffers.add(ByteBuffer.allocateDirect(100_000));
        }
        int digits = IntStream.range(0, 3_000_000).parallel()
                .map(i -> Integer.toString(i).length()).sum();
        System.out.println(digits);
        System.in.read();
        System.out.println(buffers.size());
    }
}
