import java.util.ArrayList;
import java.util.List;
import java.util.zip.Inflater;

/** Keeps inflaters that it never ends, beside some that it does, until its input ends. */
public class Inflating {
    static final List<Inflater> kept = new ArrayList<>();

    static void neverEnds() {
        kept.add(new Inflater());
    }

    static void ends() {
        new Inflater().end();
    }

    public static void main(String[] arguments) throws Exception {
        Thread waiter = new Thread(() -> new java.util.Scanner(System.in).hasNext());
        waiter.start();
        for (int i = 0; waiter.isAlive(); i++) {
            neverEnds();
            ends();
            if (i % 10 == 0) {
                Thread.sleep(1);
            }
            if (i == 20_000) {
                System.out.println("ready");
            }
        }
    }
}
