import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;

/** A pool of threads keeps a cache of a fixed size turning over, for four seconds. */
public class Steady {
    public static void main(String[] arguments) throws InterruptedException {
        var pool = Executors.newFixedThreadPool(20);
        var cache = new ConcurrentHashMap<Integer, byte[]>();
        long end = System.currentTimeMillis() + 4000;
        for (int key = 0; System.currentTimeMillis() < end; Thread.sleep(10)) {
            for (int i = 0; i < 200; i++) {
                int slot = key++ % 20000;
                pool.submit(() -> cache.put(slot, new byte[2000]));
            }
            new Thread(() -> {}).start();
        }
        pool.shutdown();
    }
}
