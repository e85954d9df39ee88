import { playStories } from '../helm/stories.ts';

playStories(3, false);
